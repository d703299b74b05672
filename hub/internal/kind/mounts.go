package kind

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation/field"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// CleanMountPath returns the one spelling of a mount path, or says why nothing may be mounted there.
func CleanMountPath(mountPath string) (string, error) {
	clean := path.Clean(mountPath)
	switch {
	case !path.IsAbs(mountPath) || clean == "/":
		return "", errors.New("must be an absolute path other than the root")
	case strings.Contains(mountPath+"/", "/../"):
		return "", errors.New(`must not contain ".."`)
	case strings.Contains(mountPath, ":"):
		return "", errors.New(`must not contain ":"`)
	case strings.ContainsFunc(mountPath, unicode.IsControl):
		return "", errors.New("must not contain control characters")
	}
	return clean, nil
}

type mount struct {
	path string
	// source and name say what is mounted.
	source, name string
}

// CheckMounts reports each of a workspace's mounts whose path is malformed, or taken by the kind or by
// another of them. One mount may lie below another. Paths are those of a Workspace.
func CheckMounts(admin *berth.KindPodTemplate, spec *berth.WorkspaceSpec) field.ErrorList {
	volumes := &spec.PodTemplate.Volumes
	var problems field.ErrorList
	taken := make([]mount, 0, len(admin.ExtraVolumeMounts)+1)
	for _, m := range admin.ExtraVolumeMounts {
		taken = append(taken, mount{path.Clean(m.MountPath), "the kind's volume", m.Name})
	}
	add := func(at *field.Path, mountPath berth.MountPath, source string, name berth.ObjectName) {
		clean, err := CleanMountPath(string(mountPath))
		if err != nil {
			problems = append(problems, field.Invalid(at, mountPath, err.Error()))
		} else if i := slices.IndexFunc(taken, func(m mount) bool { return m.path == clean }); i >= 0 {
			problems = append(problems, field.Invalid(at, mountPath,
				fmt.Sprintf("%s %q is already mounted there; choose another path", taken[i].source, taken[i].name)))
		} else {
			taken = append(taken, mount{clean, source, string(name)})
		}
	}
	at := field.NewPath("spec", "podTemplate", "volumes")
	if volumes.Home != "" && admin.VolumeMounts.Home != "" {
		add(at.Child("home"), admin.VolumeMounts.Home, "the home claim", volumes.Home)
	}
	if storage, at := spec.Storage, field.NewPath("spec", "storage"); storage != nil {
		if admin.VolumeMounts.Home != "" {
			add(at, admin.VolumeMounts.Home, "the directory", "home")
		}
		for i, d := range storage.Directories {
			add(at.Child("directories").Index(i).Child("mountPath"), d.MountPath, "the directory", berth.ObjectName(d.Name))
		}
	}
	for i, v := range volumes.Data {
		add(at.Child("data").Index(i).Child("mountPath"), v.MountPath, "claim", v.PVCName)
	}
	for i, v := range volumes.Secrets {
		add(at.Child("secrets").Index(i).Child("mountPath"), v.MountPath, "Secret", v.SecretName)
	}
	for i, v := range volumes.ConfigMaps {
		add(at.Child("configMaps").Index(i).Child("mountPath"), v.MountPath, "ConfigMap", v.ConfigMapName)
	}
	return problems
}
