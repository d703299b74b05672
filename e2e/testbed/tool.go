// Package testbed finds the pinned programs that tests run.
package testbed

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// Tool returns the path of a program that the script "tool" knows, such as restic, and installs it if need be.
// The working directory must be in Berth's module.
func Tool(ctx context.Context, name string) (string, error) {
	module, err := output(ctx, "go", "env", "GOMOD")
	if err != nil {
		return "", err
	}
	return output(ctx, filepath.Join(filepath.Dir(module), "e2e", "testbed", "tool"), "--path", name)
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}
