package server

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"regexp"

	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/store/internal/restic"
)

const (
	identityFile  = "store.json"
	recordsFolder = "records"
)

func recordFile(id string) string { return recordsFolder + "/" + id + ".json" }

func repositoryFolder(id string) string { return "homes/" + id }

// kind is a kind of file in a restic repository.
type kind string

const (
	kindConfig    kind = "config"
	kindKeys      kind = "keys"
	kindData      kind = "data"
	kindIndex     kind = "index"
	kindSnapshots kind = "snapshots"
	kindLocks     kind = "locks"
)

// folderKinds are the kinds whose files are named by their SHA-256.
var folderKinds = []kind{kindKeys, kindData, kindIndex, kindSnapshots, kindLocks}

var digestPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

func (k kind) folder(id string) string { return path.Join(repositoryFolder(id), string(k)) }

// file follows restic's own layout, so that it can open the folder without the server.
func (k kind) file(id, digest string) string {
	if k == kindData {
		return path.Join(k.folder(id), digest[:2], digest)
	}
	return path.Join(k.folder(id), digest)
}

// storedSnapshots returns the snapshots in a home's repository, listed by its record or not.
func (s *Server) storedSnapshots(ctx context.Context, id string) (stored []store.Snapshot, err error) {
	found, err := s.files.List(ctx, kindSnapshots.folder(id))
	for _, file := range found {
		if name := path.Base(file.Name); digestPattern.MatchString(name) {
			stored = append(stored, store.Snapshot{ID: store.SnapshotID(name), Time: file.Modified})
		}
	}
	return stored, s.failure("listing snapshots", err)
}

func (s *Server) startRepository(ctx context.Context, id string) error {
	polynomial, err := s.polynomial()
	if err != nil {
		return err
	}
	config, key, err := restic.Start(s.config.Key.Password(id), polynomial)
	if err != nil {
		return err
	}
	digest := sha256.Sum256(key)
	if err := s.files.Put(ctx, kindKeys.file(id, hex.EncodeToString(digest[:])), bytes.NewReader(key), int64(len(key))); err != nil {
		return err
	}
	return s.files.Put(ctx, kindConfig.file(id, ""), bytes.NewReader(config), int64(len(config)))
}
