//go:build !linux

package mover

import "syscall"

func endsWithParent() *syscall.SysProcAttr { return nil }
