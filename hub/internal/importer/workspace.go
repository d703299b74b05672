package importer

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/importer/manifest"
)

func convertWorkspace(o *object, known *inventory) workspace {
	o.requireVersion("v1beta1")
	from := decodeSource[workspaceSpec](o)
	spec, pod := o.root.Key("spec"), &from.Spec.PodTemplate
	at := spec.Key("podTemplate")
	o.require(spec.Key("kind"), at.Key("options", "imageConfig"), at.Key("options", "podConfig"))
	itsKind := known.kinds[string(from.Spec.Kind)]
	w := workspace{Workspace: &berth.Workspace{TypeMeta: berthType(kindWorkspace), ObjectMeta: from.Metadata, Spec: berth.WorkspaceSpec{
		Kind:         from.Spec.Kind,
		DisplayName:  from.Spec.DisplayName,
		Owner:        ownerFrom(o, "notebooks.kubeflow.org/created-by"),
		Paused:       from.Spec.Paused,
		DeferUpdates: defersUpdates(o, &from.Spec, itsKind),
		PodTemplate: berth.WorkspacePodTemplate{
			Options:     pod.Options,
			PodMetadata: pod.PodMetadata,
			Volumes:     berth.WorkspaceVolumes{Home: pod.Volumes.Home, Data: pod.Volumes.Data, Secrets: pod.Volumes.Secrets},
		},
	}}}
	dropReserved(o, at.Key("podMetadata"), &w.Spec.PodTemplate.PodMetadata)
	if itsKind == nil {
		o.warnf(spec.Key("kind"), "WorkspaceKind %q is not in the input, so clashes with its mounts and pod metadata are not resolved; import them together", from.Spec.Kind)
		dropClashingMounts(o, at.Key("volumes"), &w.Spec.PodTemplate.Volumes, "")
		return w
	}
	w.kind = itsKind.kind
	taken := dropClashingMounts(o, at.Key("volumes"), &w.Spec.PodTemplate.Volumes, w.kind.Spec.PodTemplate.VolumeMounts.Home)
	w.yieldKind(o, at, taken)
	return w
}

// defersUpdates keeps what happened to a paused workspace's options. Kubeflow rewrote them only while
// it had the field, and a server of that time always filled it in, so only a file written by hand is in doubt.
func defersUpdates(o *object, spec *workspaceSpec, itsKind *convertedKind) bool {
	switch {
	case spec.DeferUpdates != nil:
		return *spec.DeferUpdates
	case o.exported || spec.DisplayName != "" || len(spec.PodTemplate.Volumes.Secrets) > 0:
		return true
	case itsKind != nil:
		return !itsKind.legacy
	}
	o.warnf(o.root.Key("spec", "deferUpdates"), "set to true, as today's Kubeflow never rewrites options; Kubeflow of 2025 behaved as false")
	return true
}

// dropClashingMounts keeps the first mount at each path, as Kubeflow did, and returns where each that
// it kept is written.
func dropClashingMounts(o *object, at manifest.Field, volumes *berth.WorkspaceVolumes, home berth.MountPath) map[string]manifest.Field {
	taken := map[string]manifest.Field{}
	take := func(mountPath berth.MountPath, at manifest.Field) bool {
		clean := path.Clean(string(mountPath))
		first, clashes := taken[clean]
		if clashes {
			o.warnf(at, "left out: %s is mounted at %q first", first.Path, clean)
		} else {
			taken[clean] = at
		}
		return !clashes
	}
	if volumes.Home != "" && home != "" {
		take(home, at.Key("home"))
	}
	data, secrets := volumes.Data, volumes.Secrets
	volumes.Data, volumes.Secrets = nil, nil
	for i, v := range data {
		entry := at.Key("data").Index(i)
		if o.require(entry.Key("pvcName"), entry.Key("mountPath")); take(v.MountPath, entry) {
			volumes.Data = append(volumes.Data, v)
		}
	}
	for i, v := range secrets {
		entry := at.Key("secrets").Index(i)
		if o.require(entry.Key("secretName"), entry.Key("mountPath")); take(v.MountPath, entry) {
			volumes.Secrets = append(volumes.Secrets, v)
		}
	}
	return taken
}

// yieldKind keeps the pod of a workspace that overrode its kind, which Kubeflow allows and Berth does
// not, by giving it a copy of the kind without what it overrode.
func (w *workspace) yieldKind(o *object, at manifest.Field, mounted map[string]manifest.Field) {
	spec := w.kind.Spec // shallow: what changes is cloned below
	admin, owner := &spec.PodTemplate, &w.Spec.PodTemplate.PodMetadata
	var clashes []manifest.Field
	without := func(at manifest.Field, kinds, owners map[string]string) map[string]string {
		kept := maps.Clone(kinds)
		for _, key := range slices.Sorted(maps.Keys(owners)) {
			if value, set := kinds[key]; set && value != owners[key] {
				clashes = append(clashes, at.Key(key))
				delete(kept, key)
			}
		}
		return kept
	}
	admin.PodMetadata.Labels = without(at.Key("podMetadata", "labels"), admin.PodMetadata.Labels, owner.Labels)
	admin.PodMetadata.Annotations = without(at.Key("podMetadata", "annotations"), admin.PodMetadata.Annotations, owner.Annotations)
	admin.ExtraVolumeMounts = slices.DeleteFunc(slices.Clone(admin.ExtraVolumeMounts), func(m corev1.VolumeMount) bool {
		own, clash := mounted[path.Clean(m.MountPath)]
		if clash {
			clashes = append(clashes, own)
		}
		return clash
	})
	if len(clashes) == 0 {
		return
	}
	original := w.kind.Name
	w.kind, w.generated = generatedKind(strings.TrimRight(fmt.Sprintf("%.200s", original), ".-"), &spec), true
	w.Spec.Kind = berth.ObjectName(w.kind.Name)
	for _, clash := range clashes {
		o.warnf(clash, "overrides WorkspaceKind %q, which Berth does not allow; to keep its pod, the workspace uses a copy of the kind, %q", original, w.kind.Name)
	}
}
