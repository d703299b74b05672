//go:build !linux

package launcher

import "errors"

func mountExt4(string, string) error { return errors.ErrUnsupported }

func unmount(string) {}
