package mover

import "syscall"

// endsWithParent keeps a child from outliving a mover that is killed.
func endsWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
