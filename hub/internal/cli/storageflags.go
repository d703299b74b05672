package cli

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

var storageFlagNames = []string{"storage", "storage-size", "storage-class", "retain"}

// storageFlags are the choices for a managed home that create and set share.
type storageFlags struct {
	kind        choice
	size, class string
	retain      *bool
}

func (f *storageFlags) addFlags(cmd *cobra.Command) {
	f.kind.allowed = []string{string(berth.StorageAsync), string(berth.StoragePerWorkspace), string(berth.StorageCommon), string(berth.StorageEphemeral)}
	flags := cmd.Flags()
	flags.Var(&f.kind, "storage", "The type of home for Berth to manage, if not the kind's")
	f.addVolumeFlags(cmd)
	flags.BoolFunc("retain", "Keep the home's files when the workspace is deleted", func(text string) error {
		retain, err := strconv.ParseBool(text)
		f.retain = &retain
		return err
	})
	for _, name := range storageFlagNames {
		cmd.MarkFlagsMutuallyExclusive("home", name)
	}
}

func (f *storageFlags) addVolumeFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.size, "storage-size", "", "The home's size, such as 20Gi; it can grow later")
	cmd.Flags().StringVar(&f.class, "storage-class", "", "The home's StorageClass on the member")
}

// applyTo changes only what the flags name. Without --storage, the hub takes the type from the kind.
func (f *storageFlags) applyTo(spec *berth.WorkspaceSpec) error {
	if f.kind.value == "" && f.size == "" && f.class == "" && f.retain == nil {
		return nil
	}
	storage := cmp.Or(spec.Storage, &berth.WorkspaceStorage{})
	storage.Type = cmp.Or(berth.StorageType(f.kind.value), storage.Type)
	storage.StorageClassName = cmp.Or(berth.ObjectName(f.class), storage.StorageClassName)
	storage.Retain = cmp.Or(f.retain, storage.Retain)
	if f.size != "" {
		size, err := resource.ParseQuantity(f.size)
		if err != nil {
			return fmt.Errorf("--storage-size %q: use a number and a unit, such as 20Gi", f.size)
		}
		storage.Size = &size
	}
	spec.Storage = storage
	return nil
}
