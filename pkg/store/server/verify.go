package server

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"path"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

const (
	verifyInterval = 7 * day
	// reverifyInterval is how soon a repair is noticed.
	reverifyInterval = 6 * time.Hour
)

func (s *Server) verifyDue(_ *home, r *store.Record) bool {
	if inDemand(r) || r.Deleted() || r.Upkeep.Erasing {
		return false
	}
	if r.Upkeep.Problem != "" {
		return s.now().Sub(latest(r.Upkeep.VerifiedAt, r.Upkeep.PrunedAt)) >= reverifyInterval
	}
	return r.Head != "" && s.now().Sub(latest(r.CreatedAt, r.Upkeep.VerifiedAt)) >= verifyInterval
}

// verify reads a whole repository. It takes no lock, so snapshots go on meanwhile.
func (s *Server) verify(ctx context.Context, h *home) error {
	_, err := s.amend(ctx, h, func(r *store.Record) error {
		_, err := s.takeStock(ctx, r)
		return err
	})
	for _, k := range []kind{kindKeys, kindSnapshots, kindIndex, kindData} {
		if err == nil {
			err = s.verifyFiles(ctx, k.folder(h.id))
		}
	}
	if err == nil {
		err = s.restic(ctx, access{home: h}, nil, "check", "--no-lock")
	}
	if passing(err) {
		return err
	}
	return s.conclude(ctx, h, err, func(r *store.Record) { r.Upkeep.VerifiedAt = s.now() })
}

func (s *Server) verifyFiles(ctx context.Context, folder string) error {
	found, err := s.files.List(ctx, folder)
	if err != nil {
		return s.failure("listing files", err)
	}
	for _, file := range found {
		if !digestPattern.MatchString(path.Base(file.Name)) {
			continue
		}
		digest, err := s.digest(ctx, file.Name)
		if err != nil {
			return s.failure("reading "+file.Name, err)
		}
		if digest != path.Base(file.Name) {
			return s.damage(file.Name, "is corrupt")
		}
	}
	return nil
}

func (s *Server) digest(ctx context.Context, name string) (string, error) {
	body, _, err := s.files.Open(ctx, name, 0, 0)
	if err != nil {
		return "", err
	}
	defer body.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, body)
	return hex.EncodeToString(sum.Sum(nil)), errors.Join(err, ctx.Err())
}

func (s *Server) damage(name, state string) error {
	return store.ErrDamaged.Errorf("%s in %s %s, so some snapshots may not restore: an admin must put the file back from a backup, or repair the repository with restic", name, s.files, state)
}
