package files

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// Window is the time, in nanoseconds by the volume's clock, in which a snapshot read files that were in use.
// To is zero if they were not.
//
// A file that changed in it may have changed again after it was read, with no trace in its times: within one
// tick of the clock, or through a mapped page that was already dirty.
type Window struct {
	From int64 `json:"from,omitempty"`
	To   int64 `json:"to,omitempty"`
}

// Survey is the outcome of a walk that reads no file's content.
type Survey struct {
	// Digest covers each entry's name, inode, mode, size and times. Since nobody can set a ctime, any change
	// alters it, unless the file is Doubtful.
	Digest string
	// Entries is the number of entries below the roots.
	Entries int
	// Doubtful are the files that last changed in the window.
	Doubtful []string
	// Recent are the files that changed since the window began, or enough of them for [Tree.Flush] to flush everything.
	Recent []string
	// Unreadable names the first entry that a snapshot would miss.
	Unreadable error
}

// Matches reports whether the files are certainly as they were when they had the digest.
func (s *Survey) Matches(digest string) bool {
	return s.Digest == digest && len(s.Doubtful) == 0 && s.Unreadable == nil
}

type surveyor struct {
	Survey
	tree       Tree
	window     Window
	hash       hash.Hash
	buffer     []byte
	unreadable int
}

// Survey walks the tree, which may be in use.
func (t Tree) Survey(ctx context.Context, window Window) (Survey, error) {
	s := surveyor{tree: t, window: window, hash: sha256.New()}
	if err := s.directory(ctx, ""); err != nil {
		return Survey{}, err
	}
	if s.unreadable > 1 {
		s.Unreadable = fmt.Errorf("%w (and %d more)", s.Unreadable, s.unreadable-1)
	}
	s.Digest = hex.EncodeToString(s.hash.Sum(nil))
	return s.Survey, ctx.Err()
}

func (s *surveyor) directory(ctx context.Context, dir string) error {
	names, err := s.tree.names(dir)
	if err != nil || ctx.Err() != nil {
		return err
	}
	for _, base := range names {
		name := path.Join(dir, base)
		if s.tree.excludes(name) {
			continue
		}
		if dir != "" {
			s.Entries++
		}
		if err := s.entry(ctx, name); err != nil && !vanished(err) {
			if s.unreadable++; s.Unreadable == nil {
				s.Unreadable = failure("read", name, err)
			}
		}
	}
	return nil
}

func (s *surveyor) entry(ctx context.Context, name string) error {
	stat, err := s.tree.lstat(name)
	if err != nil {
		return err
	}
	changed := stat.Ctim.Nano()
	s.buffer = append(append(s.buffer[:0], name...), 0)
	for _, number := range [...]uint64{stat.Ino, uint64(stat.mode()), uint64(stat.Size), uint64(stat.Mtim.Nano()), uint64(changed)} {
		s.buffer = binary.BigEndian.AppendUint64(s.buffer, number)
	}
	s.hash.Write(s.buffer)

	switch {
	case stat.is(unix.S_IFDIR):
		if err := s.tree.checkAccess(name, stat); err != nil {
			return err
		}
		return s.directory(ctx, name)
	case stat.is(unix.S_IFREG):
		if changed >= s.window.From && len(s.Recent) <= maxSingleFlushes {
			s.Recent = append(s.Recent, name)
		}
		if changed >= s.window.From && changed <= s.window.To {
			s.Doubtful = append(s.Doubtful, name)
		}
		return s.tree.checkAccess(name, stat)
	default:
		return nil
	}
}

// Touch advances the files' ctimes and changes nothing else, so that restic reads them again. One for which
// that does not work is still Doubtful in the next survey.
func (t Tree) Touch(names []string) {
	for _, name := range names {
		if stat, err := t.lstat(name); err == nil && stat.mode()&(unix.S_ISUID|unix.S_ISGID) == 0 { // chown clears those
			_ = os.Lchown(t.abs(name), -1, -1)
		}
	}
}
