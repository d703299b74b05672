package admission

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

// checkExtras checks the volumes, mounts and containers that a kind adds to its pods.
func (e kindEdit) checkExtras(f *findings) {
	before, after, at := &e.old.Spec.PodTemplate, &e.next.Spec.PodTemplate, podTemplatePath()
	if before.VolumeMounts.Home != after.VolumeMounts.Home {
		if _, err := kind.CleanMountPath(string(after.VolumeMounts.Home)); err != nil {
			f.refuse(field.Invalid(at.Child("volumeMounts", "home"), after.VolumeMounts.Home, err.Error()))
		}
	}
	volumesChanged := differ(before.ExtraVolumes, after.ExtraVolumes)
	if volumesChanged {
		for i := range after.ExtraVolumes {
			name, at := after.ExtraVolumes[i].Name, at.Child("extraVolumes").Index(i).Child("name")
			f.refuse(invalid(at, name, validation.IsDNS1123Label)...)
			if member.IsReservedVolume(name) {
				f.refuse(field.Invalid(at, name, "Berth uses this name for a volume of its own; choose another"))
			}
		}
	}
	if volumesChanged || differ(before.ExtraVolumeMounts, after.ExtraVolumeMounts) {
		home := map[string]string{path.Clean(string(after.VolumeMounts.Home)): member.HomeVolume}
		e.checkVolumeMounts(after.ExtraVolumeMounts, home, at.Child("extraVolumeMounts"), f)
	}
	if volumesChanged || differ(before.InitContainers, after.InitContainers) || differ(before.Sidecars, after.Sidecars) {
		e.checkContainers(after.InitContainers, nil, at.Child("initContainers"), f)
		e.checkContainers(after.Sidecars, after.InitContainers, at.Child("sidecars"), f)
	}
}

// checkVolumeMounts checks one container's mounts. taken maps the paths in use to their volumes.
func (e kindEdit) checkVolumeMounts(mounts []corev1.VolumeMount, taken map[string]string, at *field.Path, f *findings) {
	for i, mount := range mounts {
		declared := slices.ContainsFunc(e.next.Spec.PodTemplate.ExtraVolumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		if !declared && mount.Name != member.HomeVolume {
			f.refuse(field.Invalid(at.Index(i).Child("name"), mount.Name, "must be in spec.podTemplate.extraVolumes, or be "+member.HomeVolume))
		}
		at := at.Index(i).Child("mountPath")
		clean, err := kind.CleanMountPath(mount.MountPath)
		if err != nil {
			f.refuse(field.Invalid(at, mount.MountPath, err.Error()))
		} else if other, found := taken[clean]; found {
			f.refuse(field.Invalid(at, mount.MountPath, fmt.Sprintf("volume %q is already mounted there; choose another path", other)))
		} else {
			taken[clean] = mount.Name
		}
	}
}

func (e kindEdit) checkContainers(containers, others []corev1.Container, at *field.Path, f *findings) {
	for i := range containers {
		c, at := &containers[i], at.Index(i)
		f.refuse(invalid(at.Child("name"), c.Name, validation.IsDNS1123Label)...)
		if member.IsReservedContainer(c.Name) {
			f.refuse(field.Invalid(at.Child("name"), c.Name, "Berth uses this name for a container of its own; choose another"))
		}
		if slices.ContainsFunc(others, func(other corev1.Container) bool { return other.Name == c.Name }) {
			f.refuse(field.Duplicate(at.Child("name"), c.Name))
		}
		if c.Image == "" {
			f.refuse(field.Required(at.Child("image"), ""))
		}
		f.refuse(checkEnv(c.Env, at.Child("env"))...)
		f.refuse(checkEnvFrom(c.EnvFrom, at.Child("envFrom"))...)
		checkResources(c.Resources, at.Child("resources"), f)
		e.checkVolumeMounts(c.VolumeMounts, map[string]string{}, at.Child("volumeMounts"), f)
	}
}
