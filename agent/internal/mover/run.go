package mover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

// mover is the state of one process. Only its board is shared between goroutines.
type mover struct {
	Options
	volume volume
	board  *board
	store  *connection

	// restored is the marker that this process wrote after its last restore.
	restored       marker
	lastPause      time.Duration
	resticFailures int
}

// Main is the program. It returns the exit code.
func Main(args []string) int {
	options, err := ParseArgs(args)
	if err != nil {
		fmt.Fprintln(os.Stderr, "berth-mover:", err)
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	if _, err := Run(ctx, options); err != nil {
		log.Printf("Stopped before the end: %v", err)
		return 1
	}
	return 0
}

// Run carries out the task, and returns its last status. The context's end stands for SIGTERM.
func Run(ctx context.Context, options Options) (Status, error) {
	volume, err := openVolume(options.Dir, options.Home, options.Exclude)
	if err != nil {
		return Status{}, err
	}
	watching, finish := context.WithCancel(ctx)
	defer finish()
	m := &mover{Options: options, volume: volume}
	m.board = newBoard(Status{Task: m.Task, Epoch: m.Epoch, Phase: PhaseIdle, Excludes: ExcludeDigest(m.Exclude)}, filepath.Join(m.Config, KeyFile), finish)
	m.board.update(m.describe)
	if m.Listen != "" {
		defer m.serve()()
	}

	if err = m.perform(ctx, watching); err != nil && ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("told to stop")
	}
	status := m.board.get()
	if m.Result != "" {
		data, _ := json.Marshal(status)                             // it has nothing that could fail
		if err := os.WriteFile(m.Result, data, 0o600); err != nil { //nolint:gosec // The agent names the file.
			log.Printf("Cannot write the result: %v", err)
		}
	}
	return status, err
}

func (m *mover) perform(ctx, watching context.Context) (err error) {
	switch m.Task {
	case TaskRestore:
		err = m.persist(ctx, m.restore)
	case TaskSave:
		err = m.persist(ctx, m.save)
	case TaskRescue:
		err = m.persist(ctx, m.retire)
	case TaskWatch:
		m.watch(watching)
		m.lastPause = 0
		err = m.persist(ctx, m.save) // only SIGTERM makes it fail
		if err != nil && !m.FinalAtExit {
			return nil
		}
		if err != nil {
			err = m.saveAtExit(context.WithoutCancel(ctx))
		}
	}
	if err == nil {
		m.board.update(func(s *Status) {
			m.describe(s)
			s.Phase, s.Settled, s.Stale = PhaseDone, m.Task != TaskRestore, false
		})
	}
	return err
}

// describe adds what the marker says of files that have started in this epoch.
func (m *mover) describe(s *Status) {
	if mark, err := m.volume.readMarker(); err == nil && mark.runsIn(m.Epoch) {
		s.InPlace, s.Holds = true, mark.Base
	} else if m.Authoritative && !mark.unfinished() {
		s.InPlace = true
	}
}

// serve goes on without a listener, since a port that is taken is no reason to leave files unsaved.
func (m *mover) serve() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{Handler: m.board, ReadHeaderTimeout: connectTimeout, BaseContext: func(net.Listener) context.Context { return ctx }}
	go func() {
		for logged := false; ctx.Err() == nil; logged = true {
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", m.Listen)
			if err == nil {
				err = server.Serve(listener)
			}
			if !logged && ctx.Err() == nil {
				log.Printf("Cannot serve the status, and will try again: %v", err)
			}
			_ = sleep(ctx, time.Second)
		}
	}()
	return func() {
		m.board.linger()
		cancel()
		grace, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close()
		}
	}
}
