package render

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	// ToolsPath is where the main container keeps the SSH server, even if its root is read-only.
	ToolsPath   = "/.berth"
	toolsVolume = "berth-tools"
)

// addTools is left out of the fingerprint: SSH works in most pods without the volume, so its absence
// is no reason to restart one. It has no size limit, since the kubelet would enforce that by eviction.
func addTools(pod *corev1.PodSpec) {
	main := &pod.Containers[0]
	if slices.ContainsFunc(main.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == ToolsPath }) {
		return
	}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: toolsVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: toolsVolume, MountPath: ToolsPath})
}
