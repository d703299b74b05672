package restic

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

const maxComplaintBytes = 600

// Repository is where a repository is, and what opens it.
type Repository struct{ Address, Password string }

// Command is one run of restic.
type Command struct {
	Program string
	// Scratch is where the run's temporary directory goes.
	Scratch string
	// From is the source of a copy.
	Repository, From Repository
	Args             []string
}

// Run waits for restic, and kills it if the context ends, which never damages a repository.
func (c Command) Run(ctx context.Context) error {
	scratch, err := os.MkdirTemp(c.Scratch, "restic-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	cmd := exec.CommandContext(ctx, c.Program, append([]string{"--no-cache", "--quiet"}, c.Args...)...) //nolint:gosec // The admin chooses the program.
	// One processor, and a tight heap, leave the rest to the server.
	cmd.Env = []string{
		"TMPDIR=" + scratch, "GOMAXPROCS=1", "GOGC=25",
		"RESTIC_REPOSITORY=" + c.Repository.Address, "RESTIC_PASSWORD=" + c.Repository.Password,
	}
	if c.From != (Repository{}) {
		cmd.Env = append(cmd.Env, "RESTIC_FROM_REPOSITORY="+c.From.Address, "RESTIC_FROM_PASSWORD="+c.From.Password)
	}
	var complaint head
	cmd.Stderr = &complaint
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return fmt.Errorf("restic %s failed (%w): %s", c.Args[0], err, complaint.String())
	}
	return nil
}

// head keeps the start of what is written to it, which is where restic names the cause.
type head struct{ kept bytes.Buffer }

func (h *head) Write(p []byte) (int, error) {
	h.kept.Write(p[:min(len(p), maxComplaintBytes-h.kept.Len())])
	return len(p), nil
}

func (h *head) String() string {
	return strings.ToValidUTF8(strings.Join(strings.Fields(h.kept.String()), " "), "")
}
