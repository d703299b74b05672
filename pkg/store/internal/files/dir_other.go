//go:build !unix

package files

import (
	"errors"
	"math"
	"os"
)

// The CLI links this package on Windows, but serves no store.

func (*Dir) Free() int64 { return math.MaxInt64 }

func lockFile(*os.File) error { return errors.ErrUnsupported }
