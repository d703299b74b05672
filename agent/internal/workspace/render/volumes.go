package render

import (
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

const sharedMemoryPath = "/dev/shm"

// addVolumes gives the pod its volumes and the main container its mounts, in Kubeflow's order. It drops
// no mount that clashes with another: the API server's refusal says more than a missing directory.
func addVolumes(spec *corev1.PodSpec, t *member.Template) {
	main := &spec.Containers[0]
	mount := func(name string, at berth.MountPath, readOnly bool, source corev1.VolumeSource) {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: string(at), ReadOnly: readOnly})
	}
	if t.Volumes.Home != "" {
		mount(member.HomeVolume, t.HomePath, false, claim(t.Volumes.Home, false))
	} else if needsScratchHome(t) {
		spec.Volumes = append(spec.Volumes, corev1.Volume{
			Name: member.HomeVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
		})
	}
	for i, v := range t.Volumes.Data {
		mount(member.DataVolumePrefix+strconv.Itoa(i), v.MountPath, v.ReadOnly, claim(v.PVCName, v.ReadOnly))
	}
	for i, v := range t.Volumes.Secrets {
		mount(member.SecretVolumePrefix+strconv.Itoa(i), v.MountPath, false, corev1.VolumeSource{
			Secret: &corev1.SecretVolumeSource{SecretName: string(v.SecretName), DefaultMode: v.DefaultMode},
		})
	}
	for i, v := range t.Volumes.ConfigMaps {
		mount(member.ConfigMapVolumePrefix+strconv.Itoa(i), v.MountPath, false, corev1.VolumeSource{
			ConfigMap: &corev1.ConfigMapVolumeSource{
				LocalObjectReference: corev1.LocalObjectReference{Name: string(v.ConfigMapName)}, DefaultMode: v.DefaultMode,
			},
		})
	}
	spec.Volumes = append(spec.Volumes, t.ExtraVolumes...)
	main.VolumeMounts = append(main.VolumeMounts, t.ExtraVolumeMounts...)

	size := sharedMemorySize(t)
	if size.Sign() <= 0 {
		return
	}
	if i := slices.IndexFunc(main.VolumeMounts, atSharedMemory); i >= 0 {
		limitMemoryVolume(spec.Volumes, main.VolumeMounts[i].Name, size)
		return
	}
	mount(member.SharedMemoryVolume, sharedMemoryPath, false, corev1.VolumeSource{
		EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: size},
	})
}

func claim(name berth.ObjectName, readOnly bool) corev1.VolumeSource {
	return corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: string(name), ReadOnly: readOnly},
	}
}

// needsScratchHome reports whether the kind mounts the home by name and has no volume of that name itself.
func needsScratchHome(t *member.Template) bool {
	mounts := slices.Clone(t.ExtraVolumeMounts)
	for _, c := range slices.Concat(t.InitContainers, t.Sidecars) {
		mounts = append(mounts, c.VolumeMounts...)
	}
	return slices.ContainsFunc(mounts, func(m corev1.VolumeMount) bool { return m.Name == member.HomeVolume }) &&
		!slices.ContainsFunc(t.ExtraVolumes, func(v corev1.Volume) bool { return v.Name == member.HomeVolume })
}

func sharedMemorySize(t *member.Template) *resource.Quantity {
	if t.SharedMemorySize != nil {
		return t.SharedMemorySize
	}
	if limit := t.Size.Resources.Limits.Memory(); limit.Sign() > 0 {
		return resource.NewQuantity(limit.Value()/2, limit.Format)
	}
	return resource.NewQuantity(1<<30, resource.BinarySI)
}

func atSharedMemory(mount corev1.VolumeMount) bool {
	return path.Clean(mount.MountPath) == sharedMemoryPath
}

func limitMemoryVolume(volumes []corev1.Volume, name string, size *resource.Quantity) {
	for i := range volumes {
		dir := volumes[i].EmptyDir
		if volumes[i].Name == name && dir != nil && dir.Medium == corev1.StorageMediumMemory && dir.SizeLimit == nil {
			dir.SizeLimit = size
		}
	}
}
