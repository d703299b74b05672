package mover

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const (
	asProgram = "MOVER_TEST_AS_PROGRAM"
	nobody    = 65534
)

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit(Main(os.Args[1:]))
	}
	if os.Getenv("BERTH_RESTIC") == "" {
		path, err := exec.CommandContext(context.Background(), "../../../e2e/testbed/tool", "--path", "restic").Output()
		if err != nil {
			log.Fatalf("finding restic: %v", err)
		}
		_ = os.Setenv("BERTH_RESTIC", strings.TrimSpace(string(path)))
	}
	if os.Geteuid() == 0 {
		if err := runAsNobody(); err != nil {
			log.Fatal(err)
		}
		return
	}
	// Each check runs restic several times. The command line can ask for more, and for other seeds.
	for name, value := range map[string]string{"rapid.checks": "8", "rapid.seed": "1", "rapid.nofailfile": "true", "test.parallel": "8"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}

	os.Exit(m.Run())
}

// runAsNobody runs the tests again without root, which no mode would stop.
func runAsNobody() error {
	dir, err := os.MkdirTemp("", "mover")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for name, source := range map[string]string{"test": os.Args[0], "restic": os.Getenv("BERTH_RESTIC")} {
		program, err := os.ReadFile(source)
		if err := cmp.Or(err, os.WriteFile(filepath.Join(dir, name), program, 0o755)); err != nil {
			return err
		}
	}
	inRootsFiles := func(arg string) bool {
		return strings.HasPrefix(arg, "-test.testlogfile") || strings.Contains(arg, "cover")
	}
	command := exec.CommandContext(context.Background(), filepath.Join(dir, "test"), slices.DeleteFunc(os.Args[1:], inRootsFiles)...)
	command.Dir, command.Stdout, command.Stderr = dir, os.Stdout, os.Stderr
	command.Env = append(os.Environ(), "BERTH_RESTIC="+filepath.Join(dir, "restic"), "TMPDIR="+dir, "GOTMPDIR="+dir)
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if err := errors.Join(os.Chown(dir, nobody, nobody), os.Chmod(dir, 0o755), command.Run()); err != nil {
		return fmt.Errorf("running the tests as uid %d: %w", nobody, err)
	}
	return nil
}
