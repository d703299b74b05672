package server

import (
	"context"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

func (s *Server) eraseDue(h *home, r *store.Record) bool {
	return r.Upkeep.Erasing || (erasable(r, s.now(), s.config.Retention) && len(s.pins(h.id)) == 0)
}

// erase marks the record first, so that nobody undeletes or reuses half a repository.
func (s *Server) erase(ctx context.Context, h *home) error {
	if err := s.unlocked(ctx, h.id); err != nil {
		return err
	}
	if _, err := s.amend(ctx, h, func(r *store.Record) error {
		if !s.eraseDue(h, r) {
			return errBusy
		}
		r.Upkeep.Erasing = true
		return nil
	}); err != nil {
		return err
	}
	return s.finishErasing(ctx, h)
}

// finishErasing removes the repository and then the record of a home that is marked.
func (s *Server) finishErasing(ctx context.Context, h *home) error {
	h.writing.Lock()
	defer h.writing.Unlock()
	st, err := s.freshLocked(ctx, h)
	if err != nil || !st.record.Upkeep.Erasing {
		return err
	}
	if err := s.files.RemoveAll(ctx, repositoryFolder(h.id)); err != nil {
		return s.failure("erasing a repository", err)
	}
	if err := s.files.Remove(ctx, recordFile(h.id)); err != nil {
		s.replace(h, state{record: st.record, version: st.version}) // no longer fresh
		return s.failure("erasing a record", err)
	}
	s.replace(h, state{readAt: time.Now()})
	s.config.Log.Info("Erased a home's snapshots", "home", h.id, "namespace", st.record.Namespace, "name", st.record.Name)
	return nil
}
