package launcher

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-project/berth/agent/internal/seaweed"
)

// The agent does not know which devices a server has found, and their paths change. So each of those is given an id,
// and every disk of the server names them all. Both are in the names of empty files.
const (
	isDisk    = ".berth-is-"
	needsDisk = ".berth-needs-"
)

func idsOn(disk seaweed.Disk, prefix string) (ids []string, err error) {
	entries, err := os.ReadDir(disk.Path)
	for _, entry := range entries {
		if id, found := strings.CutPrefix(entry.Name(), prefix); found {
			ids = append(ids, id)
		}
	}
	return ids, err
}

func touch(disk seaweed.Disk, name string) error {
	path := filepath.Join(disk.Path, name)
	return errors.Join(os.WriteFile(path, nil, 0o600), syncPaths(path, disk.Path))
}

// callRoll refuses to go on without a device that was found before, and enrols those that are new.
func callRoll(all, found []seaweed.Disk) error {
	var present, needed []string
	for _, disk := range all {
		own, ownErr := idsOn(disk, isDisk)
		others, err := idsOn(disk, needsDisk)
		if err = errors.Join(ownErr, err); err == nil && len(own) == 0 && slices.Contains(found, disk) {
			own = []string{rand.Text()}
			err = touch(disk, isDisk+own[0])
		}
		if err != nil {
			return err
		}
		present, needed = append(present, own...), append(needed, others...)
	}
	if slices.ContainsFunc(needed, func(id string) bool { return !slices.Contains(present, id) }) {
		return errDiskMissing
	}
	for _, disk := range all {
		for _, id := range present {
			if err := touch(disk, needsDisk+id); err != nil {
				return err
			}
		}
	}
	return nil
}

var errDiskMissing = refuse("a disk that had the store's data is missing or in use; put it back, or give the node up with spec.lostNodes")
