package files

import (
	"os"

	"golang.org/x/sys/unix"
)

func flushFileSystem(path string) error {
	dir, err := os.Open(path) //nolint:gosec // It is the volume.
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Syncfs(int(dir.Fd()))
}
