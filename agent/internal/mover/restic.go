package mover

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth-project/berth/agent/internal/mover/files"
	"github.com/berth-project/berth/pkg/store"
)

const (
	// resticIncomplete is its exit code for a snapshot from which files are missing.
	resticIncomplete = 3
	// resticLocked is its exit code while the store prunes.
	resticLocked = 11
	// resticGrace lets a restic that is interrupted remove its lock.
	resticGrace = time.Second
)

// literal makes restic read a path as it is, not as a pattern.
var literal = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// backup stores a complete snapshot of the roots, or fails. It reads every file unless there is a parent.
// A snapshot that comes with an error lacks files that could not be read.
func (m *mover) backup(ctx context.Context, tree files.Tree, roots []string, parent store.SnapshotID) (store.Commit, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	relay, err := startRelay(ctx, m.store.Client, abort)
	if err != nil {
		return store.Commit{}, err
	}
	defer relay.server.Close()
	scratch, err := filepath.Abs(m.Scratch)
	if err == nil {
		err = os.MkdirAll(scratch, 0o700)
	}
	if err != nil {
		return store.Commit{}, fmt.Errorf("making restic's scratch directory: %w", err)
	}

	args := []string{"backup", "--json", "--no-scan", "--host=berth", "--force"}
	if parent != "" {
		args[len(args)-1] = "--parent=" + string(parent)
	}
	for _, name := range tree.Excluded {
		args = append(args, "--exclude="+literal.Replace(filepath.Join(tree.Dir, name)))
	}
	program := cmp.Or(m.Restic, os.Getenv("BERTH_RESTIC"), "/restic")
	command := exec.CommandContext(ctx, program, append(append(args, "--"), roots...)...) //nolint:gosec // The agent names the program.
	command.Dir, command.WaitDelay, command.SysProcAttr = tree.Dir, resticGrace, endsWithParent()
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	command.Env = []string{
		"RESTIC_REPOSITORY=rest:http://" + relay.address + "/", "RESTIC_PASSWORD=" + m.store.grant.Password,
		"RESTIC_REST_USERNAME=berth", "RESTIC_REST_PASSWORD=" + relay.password,
		"RESTIC_CACHE_DIR=" + filepath.Join(scratch, "cache"), "TMPDIR=" + scratch, "RESTIC_PROGRESS_FPS=1",
	}
	commit, err := m.runRestic(command)
	if ctx.Err() != nil {
		return store.Commit{}, context.Cause(ctx)
	}
	if err == nil {
		m.resticFailures = 0
	} else if command.ProcessState.ExitCode() != resticLocked {
		if m.resticFailures++; m.resticFailures >= resticAttempts {
			err = stuck(err)
		}
	}
	return commit, err
}

// resticLine is any line that restic prints.
type resticLine struct {
	Type     string                   `json:"message_type"`
	Message  string                   `json:"message"`
	Error    struct{ Message string } `json:"error"`
	Done     int64                    `json:"bytes_done"`
	Snapshot store.SnapshotID         `json:"snapshot_id"`
	Files    int64                    `json:"total_files_processed"`
	Bytes    int64                    `json:"total_bytes_processed"`
}

func (m *mover) runRestic(command *exec.Cmd) (commit store.Commit, err error) {
	output, err := command.StdoutPipe()
	if err != nil {
		return commit, err
	}
	command.Stderr = command.Stdout
	if err := command.Start(); err != nil {
		return commit, fmt.Errorf("starting restic: %w", err)
	}
	var complaint, remark string
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		var line resticLine
		if json.Unmarshal(lines.Bytes(), &line) != nil {
			remark = cmp.Or(remark, string(bytes.TrimSpace(lines.Bytes())))
		}
		switch complaint = cmp.Or(complaint, line.Error.Message, line.Message); line.Type {
		case "status":
			m.board.progress(func() string { return amount(line.Done) + " saved" })
		case "summary":
			commit = store.Commit{Snapshot: line.Snapshot, Size: line.Bytes, Files: line.Files}
		}
	}
	_, _ = io.Copy(io.Discard, output) // after a line that is too long
	if err := command.Wait(); err != nil {
		if command.ProcessState.ExitCode() != resticIncomplete {
			commit = store.Commit{}
		}
		return commit, fmt.Errorf("restic stored no complete snapshot (%w): %.800q", err, cmp.Or(complaint, remark))
	}
	if commit.Snapshot == "" {
		return commit, fmt.Errorf("restic named no snapshot: %.800q", cmp.Or(complaint, remark))
	}
	return commit, nil
}
