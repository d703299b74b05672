package server

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/store/internal/files"
	"github.com/berth-project/berth/pkg/store/internal/restic"
)

const (
	// lockLifetime is restic's own: it renews a lock every five minutes, and stops work before one is this old.
	lockLifetime = 30 * time.Minute
	maxLocks     = 1000
)

// liveLocks returns a repository's locks, and removes those that have expired. It goes by when the store
// received a lock, not by the time that the holder wrote in it.
func (s *Server) liveLocks(ctx context.Context, id string) (live []files.Info, err error) {
	locks, err := s.files.List(ctx, kindLocks.folder(id))
	if err != nil {
		return nil, err
	}
	for _, lock := range locks {
		if s.now().Sub(lock.Modified) <= lockLifetime {
			live = append(live, lock)
		} else if err := s.files.Remove(ctx, lock.Name); err != nil {
			return nil, err
		}
	}
	return live, nil
}

// admitLock bounds locks, which may use the reserve.
func (s *Server) admitLock(ctx context.Context, id string) error {
	locks, err := s.liveLocks(ctx, id)
	if len(locks) >= maxLocks {
		return store.ErrUnavailable.Errorf("the repository of home %s has %d locks, which expire after %s", id, len(locks), lockLifetime)
	}
	return s.failure("listing locks", err)
}

// breakExclusiveLocks removes what a killed prune left, which would stop every snapshot until it expired.
func (s *Server) breakExclusiveLocks(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	locks, err := s.liveLocks(ctx, id)
	if err != nil {
		return err
	}
	for _, lock := range locks {
		content, _, err := s.files.Load(ctx, lock.Name)
		if err == nil && restic.ExclusiveLock(s.config.Key.Password(id), content) {
			err = s.files.Remove(ctx, lock.Name)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
