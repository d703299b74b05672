package admission

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-project/berth/hub/internal/kind"
)

// Names in the pods that agents render.
const (
	mainContainer = "main"
	homeVolume    = "home-volume"
	// ownPrefix starts the name of every other container and volume that Berth adds, now or later,
	// apart from the numbered volumes of a workspace's own mounts.
	ownPrefix = "berth-"
)

func isOwnVolume(name string) bool {
	stem := strings.TrimRight(name, "0123456789")
	numbered := stem != name && slices.Contains([]string{"data-volume-", "secret-volume-", "configmap-volume-"}, stem)
	return numbered || name == homeVolume || strings.HasPrefix(name, ownPrefix)
}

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
			if isOwnVolume(name) {
				f.refuse(field.Invalid(at, name, "Berth uses this name for a volume of its own; choose another"))
			}
		}
	}
	if volumesChanged || differ(before.ExtraVolumeMounts, after.ExtraVolumeMounts) {
		home := map[string]string{path.Clean(string(after.VolumeMounts.Home)): homeVolume}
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
		if !declared && mount.Name != homeVolume {
			f.refuse(field.Invalid(at.Index(i).Child("name"), mount.Name, "must be in spec.podTemplate.extraVolumes, or be "+homeVolume))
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
		if c.Name == mainContainer || strings.HasPrefix(c.Name, ownPrefix) {
			f.refuse(field.Invalid(at.Child("name"), c.Name, "Berth uses this name for a container of its own; choose another"))
		}
		if slices.ContainsFunc(others, func(other corev1.Container) bool { return other.Name == c.Name }) {
			f.refuse(field.Duplicate(at.Child("name"), c.Name))
		}
		if c.Image == "" {
			f.refuse(field.Required(at.Child("image"), ""))
		}
		f.refuse(checkEnv(c.Env, at.Child("env"))...)
		checkResources(c.Resources, at.Child("resources"), f)
		e.checkVolumeMounts(c.VolumeMounts, map[string]string{}, at.Child("volumeMounts"), f)
	}
}
