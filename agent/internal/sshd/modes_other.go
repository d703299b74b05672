//go:build !linux

package sshd

// setModes leaves a terminal's defaults. Workspaces run on Linux; other systems only run the tests.
func setModes(int, []byte) error { return nil }
