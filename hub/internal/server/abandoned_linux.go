package server

import "golang.org/x/sys/unix"

// peerHungUp sees the end of a connection even behind data that has not been read.
func peerHungUp(fd uintptr) bool {
	polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}
	_, err := unix.Poll(polled, 0)
	return err == nil && polled[0].Revents&(unix.POLLRDHUP|unix.POLLHUP) != 0
}
