package mover

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth-project/berth/pkg/store"
)

const (
	firstPause = 100 * time.Millisecond
	maxPause   = 5 * time.Second
	// maxStuckPause is longer, since each attempt may walk or upload much in vain.
	maxStuckPause   = 30 * time.Second
	maxProblemBytes = 1024
	// resticAttempts is how often in a row restic may fail for no cause of the store's before that counts as stuck.
	resticAttempts = 4
)

// stuckError is a failure that trying again will not mend.
type stuckError struct{ error }

func (e stuckError) Unwrap() error { return e.error }

func stuck(err error) error { return stuckError{err} }

func isStuck(err error) bool {
	_, marked := errors.AsType[stuckError](err)
	lasting := []error{store.ErrFull, store.ErrDamaged, store.ErrInvalid, store.ErrUnauthorized, unix.EROFS, unix.ENAMETOOLONG, unix.EFBIG}
	return marked || outOfRoom(err) || errors.Is(err, fs.ErrPermission) && !isNetwork(err) ||
		slices.ContainsFunc(lasting, func(kind error) bool { return errors.Is(err, kind) })
}

func isNetwork(err error) bool {
	_, is := errors.AsType[*net.OpError](err)
	return is
}

func (m *mover) report(err error) {
	problem := strings.ReplaceAll(err.Error(), "\n", "; ")
	problem = strings.ToValidUTF8(problem[:min(len(problem), maxProblemBytes)], "")
	if m.board.get().Problem != problem {
		log.Printf("Failed: %s", problem)
	}
	m.board.update(func(s *Status) { s.Phase, s.Progress, s.Problem, s.Stuck = PhaseIdle, "", problem, isStuck(err) })
}

// failed reports a failure, and pauses before the next attempt.
func (m *mover) failed(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	m.report(err)
	if isStuck(err) {
		return m.pause(ctx, maxStuckPause)
	}
	return m.pause(ctx, maxPause)
}

// pause doubles each time, with jitter so that all homes do not return to a store at once.
func (m *mover) pause(ctx context.Context, limit time.Duration) error {
	m.lastPause = min(max(2*m.lastPause, firstPause), limit)
	return sleep(ctx, m.lastPause/2+rand.N(m.lastPause/2)) //nolint:gosec // It is no secret.
}

func (m *mover) succeeded() {
	m.lastPause = 0
	m.board.update(func(s *Status) { s.Progress, s.Problem, s.Stuck = "", "", false })
}

// persist calls attempt until it succeeds or the context ends.
func (m *mover) persist(ctx context.Context, attempt func(context.Context) error) error {
	for ctx.Err() == nil {
		err := attempt(ctx)
		if err == nil {
			m.succeeded()
			return nil
		}
		if err := m.failed(ctx, err); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
