//go:build !linux

package server

func peerHungUp(uintptr) bool { return false }
