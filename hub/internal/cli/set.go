package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

type setFlags struct {
	resultFlags

	pod               podFlags
	storage           storageFlags
	unsetEnv, unmount []string
	noHome            bool
}

func (a *app) setCommand() *cobra.Command {
	var f setFlags
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Change a workspace's image, size, env, mounts or storage",
		Long:  "Change a workspace's image, size, env or mounts, which replaces its pod and keeps its claims; or grow or retain its home.",
		Example: a.examples(
			"set thesis --size large --env DEBUG=1",
			"set thesis --unset-env DEBUG --unmount /data --data proteins:/data:ro",
			"set thesis --storage-size 50Gi --retain"),
		Args: oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			changes := []string{"image", "size", "home", "no-home", "env", "unset-env", "data", "secret", "configmap", "unmount"}
			if !slices.ContainsFunc(append(changes, storageFlagNames...), cmd.Flags().Changed) {
				return errors.New("nothing to change; see the flags with --help")
			}
			return a.editWorkspace(cmd.Context(), args[0], f.resultFlags, func(spec *berth.WorkspaceSpec) error {
				return cmp.Or(f.applyTo(&spec.PodTemplate), f.storage.applyTo(spec))
			})
		},
	}
	f.pod.addFlags(cmd)
	f.storage.addFlags(cmd)
	cmd.Flags().StringArrayVar(&f.unsetEnv, "unset-env", nil, "Remove the variable `NAME` (repeatable)")
	cmd.Flags().StringArrayVar(&f.unmount, "unmount", nil, "Remove the mount at `/PATH` (repeatable)")
	cmd.Flags().BoolVar(&f.noHome, "no-home", false, "Stop mounting a home claim")
	cmd.MarkFlagsMutuallyExclusive("home", "no-home")
	f.addFlags(cmd, "the change has taken effect")
	return cmd
}

// applyTo removes before it adds, so that one command can replace a mount.
func (f *setFlags) applyTo(pod *berth.WorkspacePodTemplate) error {
	for _, name := range f.unsetEnv {
		if !remove(&pod.Env, func(v corev1.EnvVar) bool { return v.Name == name }) {
			return fmt.Errorf("--unset-env: the workspace does not set %q", name)
		}
	}
	volumes := &pod.Volumes
	for _, text := range f.unmount {
		path := berth.MountPath(text)
		if !remove(&volumes.Data, func(v berth.DataVolume) bool { return samePath(v.MountPath, path) }) &&
			!remove(&volumes.Secrets, func(v berth.SecretVolume) bool { return samePath(v.MountPath, path) }) &&
			!remove(&volumes.ConfigMaps, func(v berth.ConfigMapVolume) bool { return samePath(v.MountPath, path) }) {
			return fmt.Errorf("--unmount: the workspace mounts nothing at %q; for its home, use --no-home", path)
		}
	}
	if f.noHome {
		volumes.Home = ""
	}
	return f.pod.applyTo(pod)
}

// remove deletes the matching items and reports whether there were any.
func remove[T any](items *[]T, matches func(T) bool) bool {
	before := len(*items)
	*items = slices.DeleteFunc(*items, matches)
	return len(*items) < before
}
