package v1alpha1

import (
	"slices"
	"strings"
)

// The names that an agent gives to the containers and volumes of a workspace's pod. A kind cannot use them.
const (
	// MainContainer is the container that the workspace's owner works in.
	MainContainer = "main"
	// HomeVolume is the workspace's home.
	HomeVolume = "home-volume"
	// DataVolumePrefix, SecretVolumePrefix and ConfigMapVolumePrefix are followed by the index of one
	// of the workspace's own mounts.
	DataVolumePrefix      = "data-volume-"
	SecretVolumePrefix    = "secret-volume-"
	ConfigMapVolumePrefix = "configmap-volume-"
	// SharedMemoryVolume backs /dev/shm.
	SharedMemoryVolume = reservedPrefix + "shm"

	// reservedPrefix starts the name of every other container and volume that Berth adds, now or later.
	reservedPrefix = "berth-"
)

// IsReservedContainer reports whether Berth keeps the name for a container of its own.
func IsReservedContainer(name string) bool {
	return name == MainContainer || strings.HasPrefix(name, reservedPrefix)
}

// IsReservedVolume reports whether Berth keeps the name for a volume of its own.
func IsReservedVolume(name string) bool {
	stem := strings.TrimRight(name, "0123456789")
	numbered := stem != name && slices.Contains([]string{DataVolumePrefix, SecretVolumePrefix, ConfigMapVolumePrefix}, stem)
	return numbered || name == HomeVolume || strings.HasPrefix(name, reservedPrefix)
}
