package v1alpha1

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// ReferenceKind is the kind of an object that a template names.
type ReferenceKind string

// The kinds of objects that a template can name.
const (
	ReferenceClaim     ReferenceKind = "PersistentVolumeClaim"
	ReferenceConfigMap ReferenceKind = "ConfigMap"
	ReferenceSecret    ReferenceKind = "Secret"
)

// Reference is an object, in the workspace's namespace, that its pod uses.
type Reference struct {
	Kind ReferenceKind `json:"kind"`
	Name string        `json:"name"`
	// Optional is true if the pod starts without the object.
	Optional bool `json:"optional,omitempty"`
}

// PullSecretName is the name, in a workspace's namespace on a member, of the copy of one of the
// MemberCluster's pull Secrets.
func PullSecretName(source string) string { return "berth-pull-" + source }

// References lists every claim, ConfigMap and Secret that the template names, once each and in order.
// A MemberCluster's pull Secrets are not among them.
func (t *Template) References() []Reference {
	var refs references
	refs.add(ReferenceClaim, string(t.Volumes.Home), nil)
	for _, v := range t.Volumes.Data {
		refs.add(ReferenceClaim, string(v.PVCName), nil)
	}
	for _, v := range t.Volumes.Secrets {
		refs.add(ReferenceSecret, string(v.SecretName), nil)
	}
	for _, v := range t.Volumes.ConfigMaps {
		refs.add(ReferenceConfigMap, string(v.ConfigMapName), nil)
	}
	for i := range t.ExtraVolumes {
		refs.addVolume(&t.ExtraVolumes[i].VolumeSource)
	}
	if t.Git != nil {
		refs.add(ReferenceSecret, string(t.Git.SecretName), new(true)) // after the clone, it may well be removed
	}
	refs.addEnv(t.Env, t.EnvFrom)
	for _, c := range slices.Concat(t.InitContainers, t.Sidecars) {
		refs.addEnv(c.Env, c.EnvFrom)
	}
	for _, s := range t.ImagePullSecrets {
		refs.add(ReferenceSecret, s.Name, new(true)) // the kubelet tries the pull without it
	}
	slices.SortFunc(refs, func(a, b Reference) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return refs
}

type references []Reference

func (r *references) add(kind ReferenceKind, name string, optional *bool) {
	if name == "" {
		return
	}
	isOptional := optional != nil && *optional
	for i, ref := range *r {
		if ref.Kind == kind && ref.Name == name {
			(*r)[i].Optional = ref.Optional && isOptional
			return
		}
	}
	*r = append(*r, Reference{Kind: kind, Name: name, Optional: isOptional})
}

func (r *references) addVolume(v *corev1.VolumeSource) {
	switch {
	case v.PersistentVolumeClaim != nil:
		r.add(ReferenceClaim, v.PersistentVolumeClaim.ClaimName, nil)
	case v.Secret != nil:
		r.add(ReferenceSecret, v.Secret.SecretName, v.Secret.Optional)
	case v.ConfigMap != nil:
		r.add(ReferenceConfigMap, v.ConfigMap.Name, v.ConfigMap.Optional)
	case v.CSI != nil && v.CSI.NodePublishSecretRef != nil:
		r.add(ReferenceSecret, v.CSI.NodePublishSecretRef.Name, nil)
	case v.Projected != nil:
		for _, source := range v.Projected.Sources {
			if source.Secret != nil {
				r.add(ReferenceSecret, source.Secret.Name, source.Secret.Optional)
			}
			if source.ConfigMap != nil {
				r.add(ReferenceConfigMap, source.ConfigMap.Name, source.ConfigMap.Optional)
			}
		}
	}
}

func (r *references) addEnv(env []corev1.EnvVar, sources []corev1.EnvFromSource) {
	for _, v := range env {
		if v.ValueFrom == nil {
			continue
		}
		if ref := v.ValueFrom.SecretKeyRef; ref != nil {
			r.add(ReferenceSecret, ref.Name, ref.Optional)
		}
		if ref := v.ValueFrom.ConfigMapKeyRef; ref != nil {
			r.add(ReferenceConfigMap, ref.Name, ref.Optional)
		}
	}
	for _, source := range sources {
		if ref := source.SecretRef; ref != nil {
			r.add(ReferenceSecret, ref.Name, ref.Optional)
		}
		if ref := source.ConfigMapRef; ref != nil {
			r.add(ReferenceConfigMap, ref.Name, ref.Optional)
		}
	}
}
