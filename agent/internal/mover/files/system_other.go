//go:build !linux

package files

import "golang.org/x/sys/unix"

func flushFileSystem(string) error { return unix.Sync() }
