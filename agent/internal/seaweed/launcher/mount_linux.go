package launcher

import "golang.org/x/sys/unix"

func mountExt4(device, at string) error {
	return unix.Mount(device, at, "ext4", unix.MS_NOATIME|unix.MS_NODEV|unix.MS_NOSUID|unix.MS_NOEXEC, "")
}

// unmount need not succeed: the container's mounts end with it.
func unmount(at string) { _ = unix.Unmount(at, unix.MNT_DETACH) }
