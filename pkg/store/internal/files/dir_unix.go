//go:build unix

package files

import (
	"math"
	"os"
	"syscall"
)

func (d *Dir) Free() int64 {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(d.root, &disk); err != nil || disk.Blocks == 0 {
		return math.MaxInt64
	}
	return int64(disk.Bavail) * int64(disk.Bsize) //nolint:unconvert // The types differ by system.
}

// lockFile keeps other processes out until the file is closed.
func lockFile(file *os.File) error { return syscall.Flock(int(file.Fd()), syscall.LOCK_EX) }
