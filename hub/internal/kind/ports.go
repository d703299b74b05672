package kind

import (
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Ports returns the ports of the workspace's image, which are read-only.
func Ports(k *berth.WorkspaceKind, ws *berth.Workspace) []berth.ImagePort {
	chosen := Chosen(k, ws.Spec.PodTemplate.Options).ImageConfig
	images := k.Spec.PodTemplate.Options.ImageConfig.Values
	for i := range images {
		if images[i].ID == chosen {
			return images[i].Spec.Ports
		}
	}
	return nil
}

// ExpandFor runs one of the kind's templates for the workspace.
func ExpandFor(text string, k *berth.WorkspaceKind, ws *berth.Workspace) (string, error) {
	return Expand(text, pathPrefixes(ws, Ports(k, ws)))
}
