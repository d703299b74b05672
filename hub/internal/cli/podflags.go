package cli

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// podFlags are the choices for a pod that create and set share.
type podFlags struct {
	image, size, home              string
	env, data, secrets, configMaps []string
}

func (f *podFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.image, "image", "", "An id from the kind's menu of images")
	flags.StringVar(&f.size, "size", "", "An id from the kind's menu of sizes")
	flags.StringVar(&f.home, "home", "", "The `CLAIM` to mount as the home directory")
	flags.StringArrayVarP(&f.env, "env", "e", nil, "Set a variable, as `NAME=VALUE` (repeatable)")
	flags.StringArrayVar(&f.data, "data", nil, "Mount a claim, as `CLAIM:/PATH[:ro]` (repeatable)")
	flags.StringArrayVar(&f.secrets, "secret", nil, "Mount a Secret, as `NAME:/PATH` (repeatable)")
	flags.StringArrayVar(&f.configMaps, "configmap", nil, "Mount a ConfigMap, as `NAME:/PATH` (repeatable)")
}

// applyTo changes only what the flags name. Doing it twice changes nothing more, so it restarts no pod.
func (f *podFlags) applyTo(pod *berth.WorkspacePodTemplate) error {
	pod.Options.ImageConfig = cmp.Or(berth.OptionID(f.image), pod.Options.ImageConfig)
	pod.Options.PodConfig = cmp.Or(berth.OptionID(f.size), pod.Options.PodConfig)
	pod.Volumes.Home = cmp.Or(berth.ObjectName(f.home), pod.Volumes.Home)
	for _, text := range f.env {
		name, value, ok := strings.Cut(text, "=")
		if !ok || name == "" {
			return fmt.Errorf("--env %q: use NAME=VALUE", text)
		}
		variable := corev1.EnvVar{Name: name, Value: value}
		if i := slices.IndexFunc(pod.Env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
			pod.Env[i] = variable
		} else {
			pod.Env = append(pod.Env, variable)
		}
	}
	mounts, err := f.mounts()
	if err != nil {
		return err
	}
	for _, m := range mounts {
		if err := m.addTo(&pod.Volumes); err != nil {
			return err
		}
	}
	return nil
}

// mountFlag is the flag that mounts one kind of object.
type mountFlag string

const (
	mountData      mountFlag = "--data"
	mountSecret    mountFlag = "--secret"
	mountConfigMap mountFlag = "--configmap"
)

type mount struct {
	flag     mountFlag
	name     berth.ObjectName
	path     berth.MountPath
	readOnly bool
}

func (f *podFlags) mounts() ([]mount, error) {
	var mounts []mount
	for _, group := range []struct {
		flag  mountFlag
		texts []string
	}{{mountData, f.data}, {mountSecret, f.secrets}, {mountConfigMap, f.configMaps}} {
		for _, text := range group.texts {
			name, target, _ := strings.Cut(text, ":")
			target, readOnly := strings.CutSuffix(target, ":ro")
			if name == "" || !path.IsAbs(target) || strings.Contains(target, ":") {
				return nil, fmt.Errorf("%s %q: use NAME:/PATH, or NAME:/PATH:ro", group.flag, text)
			}
			// Secrets and ConfigMaps are always read-only.
			mounts = append(mounts, mount{group.flag, berth.ObjectName(name), berth.MountPath(path.Clean(target)), readOnly && group.flag == mountData})
		}
	}
	return mounts, nil
}

// addTo refuses a path that holds something else, so that a slip cannot hide a claim's files.
func (m mount) addTo(volumes *berth.WorkspaceVolumes) error {
	for _, existing := range mountsOf(volumes) {
		switch {
		case !samePath(existing.path, m.path):
		case existing.flag == m.flag && existing.name == m.name && existing.readOnly == m.readOnly:
			return nil
		default:
			return fmt.Errorf("%s %s: %q is already mounted at %s; pick another path, or add --unmount %[4]s to set", m.flag, m.name, existing.name, m.path)
		}
	}
	switch m.flag {
	case mountData:
		volumes.Data = append(volumes.Data, berth.DataVolume{PVCName: m.name, MountPath: m.path, ReadOnly: m.readOnly})
	case mountSecret:
		volumes.Secrets = append(volumes.Secrets, berth.SecretVolume{SecretName: m.name, MountPath: m.path})
	case mountConfigMap:
		volumes.ConfigMaps = append(volumes.ConfigMaps, berth.ConfigMapVolume{ConfigMapName: m.name, MountPath: m.path})
	}
	return nil
}

func mountsOf(volumes *berth.WorkspaceVolumes) []mount {
	mounts := make([]mount, 0, len(volumes.Data)+len(volumes.Secrets)+len(volumes.ConfigMaps))
	for _, v := range volumes.Data {
		mounts = append(mounts, mount{mountData, v.PVCName, v.MountPath, v.ReadOnly})
	}
	for _, v := range volumes.Secrets {
		mounts = append(mounts, mount{mountSecret, v.SecretName, v.MountPath, false})
	}
	for _, v := range volumes.ConfigMaps {
		mounts = append(mounts, mount{mountConfigMap, v.ConfigMapName, v.MountPath, false})
	}
	return mounts
}

func samePath(a, b berth.MountPath) bool { return path.Clean(string(a)) == path.Clean(string(b)) }
