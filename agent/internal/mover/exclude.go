package mover

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/berth-project/berth/agent/internal/mover/files"
)

// ExcludeDigest stands for a list of excluded paths, in any order. It is empty if the list is.
func ExcludeDigest(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", slices.Sorted(slices.Values(paths))))
	return hex.EncodeToString(sum[:8])
}

func validateExclude(paths []string) error {
	for _, path := range paths {
		if !filepath.IsLocal(path) || filepath.Clean(path) == "." {
			return fmt.Errorf("cannot exclude %q: it must be a relative path inside the home, such as .cache", path)
		}
	}
	return nil
}

// rereadExclude lets the list change under a mover that lasts as long as the workspace's pod.
func (m *mover) rereadExclude() error {
	if m.Task != TaskWatch {
		return nil
	}
	data, err := os.ReadFile(filepath.Join(m.Config, ExcludeFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var paths []string
	if err == nil {
		err = json.Unmarshal(data, &paths)
	}
	if err == nil {
		err = validateExclude(paths)
	}
	if err != nil {
		return fmt.Errorf("reading the excluded paths: %w", err)
	}
	m.volume.Tree = files.NewTree(m.volume.Dir, paths)
	m.board.update(func(s *Status) { s.Excludes = ExcludeDigest(paths) })
	return nil
}
