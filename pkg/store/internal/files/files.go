// Package files keeps a store's files in a directory or in an S3 bucket.
package files

import (
	"context"
	"errors"
	"io"
	"time"
)

// The failures that a caller tells apart, beside fs.ErrNotExist.
var (
	ErrChanged = errors.New("the file has changed")
	ErrFull    = errors.New("no room is left")
	ErrRange   = errors.New("the range is beyond the file's end")
)

// Version identifies a file's content. The empty one is that of a file that does not exist.
type Version string

// Info describes a file.
type Info struct {
	// Name is the whole name, with slashes.
	Name     string
	Size     int64
	Modified time.Time
}

// Backend holds files by name. A write is durable when it returns, and is seen whole or not at all.
type Backend interface {
	// String says where the files are, for messages.
	String() string
	Stat(ctx context.Context, name string) (Info, error)
	// List returns every file below the folder, which need not exist.
	List(ctx context.Context, folder string) ([]Info, error)
	// Open returns up to length bytes from the offset, and how many they are. Length 0 means all.
	Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error)
	// Put writes a file of the size. It stores nothing if the reader fails before giving that much.
	Put(ctx context.Context, name string, content io.Reader, size int64) error
	// Remove succeeds if the file is gone already.
	Remove(ctx context.Context, name string) error
	// RemoveAll removes every file below the folder.
	RemoveAll(ctx context.Context, folder string) error

	// Load returns a small file, for a later Swap.
	Load(ctx context.Context, name string) ([]byte, Version, error)
	// Swap writes a small file if it is still at the version, and otherwise fails with ErrChanged.
	Swap(ctx context.Context, name string, content []byte, version Version) (Version, error)

	// Free returns the bytes that can still be written, or math.MaxInt64 if there is no telling.
	Free() int64
	// Scratch returns a local directory for temporary files.
	Scratch() string
}
