// Package launcher is the first process of a store's pods. It derives their certificates, checks their
// disks, and runs SeaweedFS and the gateways in front of it. It is copied into the engine's image at start.
package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/berth-project/berth/agent/internal/seaweed"
)

const (
	usage = "usage: berth-storage install PATH | ready DIRECTORY | run CONFIGURATION"
	// readyFile is in the scratch directory once the pod serves.
	readyFile      = "ready"
	terminationLog = "/dev/termination-log"
)

// Main runs the command line, and returns the exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	err := errors.New(usage)
	switch {
	case len(args) == 2 && args[0] == "install":
		err = install(args[1])
	case len(args) == 2 && args[0] == "ready":
		_, err = os.Stat(filepath.Join(args[1], readyFile))
	case len(args) > 1 && args[0] == "run":
		var config seaweed.Config
		if config, err = seaweed.ParseArguments(args[1:]); err == nil {
			err = Run(ctx, config)
		}
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, err)
	if _, refused := errors.AsType[RefusedError](err); refused {
		_ = os.WriteFile(terminationLog, []byte(err.Error()), 0o600) // the log has it too
		return seaweed.ExitRefused
	}
	return 1
}

func install(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(self) //nolint:gosec // It is this program.
	if err != nil {
		return err
	}
	return os.WriteFile(path, program, 0o755) //nolint:gosec // Another container's user runs it.
}

// RefusedError says why the launcher will not run until a person has acted.
type RefusedError string

func (e RefusedError) Error() string { return string(e) }

func refuse(format string, args ...any) error { return RefusedError(fmt.Sprintf(format, args...)) }

var roles = map[seaweed.Role]func(*pod, context.Context) error{
	seaweed.RoleMaster:   (*pod).master,
	seaweed.RoleVolume:   (*pod).volumeServer,
	seaweed.RoleFiler:    (*pod).filer,
	seaweed.RoleGive:     (*pod).give,
	seaweed.RoleTake:     (*pod).take,
	seaweed.RoleErase:    (*pod).erase,
	seaweed.RoleS3:       (*pod).s3,
	seaweed.RoleS3X:      (*pod).s3x,
	seaweed.RoleSwift:    (*pod).swift,
	seaweed.RoleNFS:      (*pod).nfs,
	seaweed.RoleISCSI:    (*pod).iscsi,
	seaweed.RoleSiteLink: (*pod).siteLink,
}

// Run does what the configuration says: a job until it is done, and a server until the context ends or it
// fails. It needs weed on the PATH.
func Run(ctx context.Context, config seaweed.Config) error {
	start, known := roles[config.Role]
	if !known {
		return refuse("this launcher does not know the role %q", config.Role)
	}
	// A container that starts again finds what it left.
	ready := filepath.Join(config.Scratch, readyFile)
	if err := os.RemoveAll(ready); err != nil {
		return err
	}
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	p := &pod{Config: config, tasks: tasks{fail: fail}}
	defer p.stopAll()
	err := start(p, running)
	if job := config.Role == seaweed.RoleTake || config.Role == seaweed.RoleErase; job {
		return err
	}
	if err == nil {
		err = os.WriteFile(ready, nil, 0o600)
	}
	if err == nil {
		<-running.Done()
	}
	if ctx.Err() != nil {
		return nil // being stopped is no failure
	}
	if cause := context.Cause(running); cause != nil {
		return cause
	}
	return err
}
