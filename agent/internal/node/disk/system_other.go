//go:build !linux

package disk

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Nodes run Linux. This file lets developers on other systems build the agent and test plain volumes.

func mountOf(file *os.File) (mountID, error) {
	var stat unix.Stat_t
	err := unix.Fstat(fd(file), &stat)
	return mountID{device: uint64(stat.Dev)}, err
}

func blockUnit(stat *unix.Statfs_t) int64 { return int64(stat.Bsize) }

func ensureImage(context.Context, *os.Root, Volume, Tools) error {
	return errors.New("enforceSize needs Linux")
}

func releaseImage(context.Context, *os.Root) error { return nil }
