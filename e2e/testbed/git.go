package testbed

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
)

// GitServer makes the repository /project.git in the directory, and serves it with git's own backend.
// Its README says "one" at the tag v1, "two" on the default branch main, and "three" on the branch next.
func GitServer(ctx context.Context, dir string) (http.Handler, error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return nil, err
	}
	script := exec.CommandContext(ctx, "sh", "-ec", `
git init -q -b main work && cd work
commit() { echo "$1" >README && git add . && git -c user.name=Test -c user.email=test@example.com commit -qm "$1"; }
printf '#!/bin/sh\n' >run && chmod +x run && ln -s README link
commit one && git tag v1 && commit two
git checkout -qb next && commit three && git checkout -q main
git clone -q --bare . ../project.git`)
	script.Dir, script.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+filepath.Join(dir, "none"))
	if output, err := script.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("making a repository: %w: %s", err, output)
	}
	return &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}, Stderr: io.Discard}, nil
}
