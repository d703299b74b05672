package importer

import (
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/importer/manifest"
)

// cleanMetadata removes what the old cluster wrote into an object's metadata.
func cleanMetadata(o *object) {
	meta := o.root.Key("metadata")
	o.exported = meta.Node.Get("uid") != nil || meta.Node.Get("resourceVersion") != nil
	if at := meta.Key("deletionTimestamp"); !at.Node.IsNull() {
		o.warnf(at, "the object was being deleted; applying it brings it back")
	}
	owners := meta.Key("ownerReferences")
	for i, owner := range owners.Node.List() {
		name := owner.Get("kind").Text() + " " + owner.Get("name").Text()
		switch fromKubeflow := inDomain(groupOf(owner.Get("apiVersion").Text()), kubeflowGroup); {
		case !fromKubeflow:
			o.warnf(owners.Index(i), "left out: the hub would not find %q and would delete this object", name)
		case o.isCore(kindClaim):
			o.warnf(owners.Index(i), "left out; on the old cluster, deleting %q still deletes this claim, so remove the reference there", name)
		case o.group == "apps" || o.isCore("Service") || o.isCore("Pod"):
			o.warnf(owners.Index(i), "Kubeflow made this object for %q and Berth makes its own; do not apply it", name)
		}
	}
	meta.Node.Delete("uid", "resourceVersion", "generation", "selfLink", "creationTimestamp",
		"deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "ownerReferences")
	meta.Node.Get("annotations").Delete(corev1.LastAppliedConfigAnnotation)
	cleanFinalizers(o, meta.Key("finalizers"))
	for _, key := range []string{"annotations", "finalizers"} {
		if n := meta.Node.Get(key); n != nil && n.Scalar == nil && len(n.Fields)+len(n.Items) == 0 {
			meta.Node.Delete(key)
		}
	}
}

func cleanFinalizers(o *object, finalizers manifest.Field) {
	var kept []*manifest.Node
	for i, finalizer := range finalizers.Node.List() {
		domain, _, _ := strings.Cut(finalizer.Text(), "/")
		if !inDomain(domain, kubeflowGroup) && domain != "kubernetes.io" && domain != "profile-finalizer" {
			o.warnf(finalizers.Index(i), "kept; the object cannot be deleted from the hub until something there removes %q", finalizer.Text())
			kept = append(kept, finalizer)
		}
	}
	if finalizers.Node != nil {
		finalizers.Node.Items = kept
	}
}

func inDomain(host, domain string) bool { return host == domain || strings.HasSuffix(host, "."+domain) }

// source is a Kubeflow object with the given spec. Its status is read past and not kept.
type source[Spec any] struct {
	metav1.TypeMeta

	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     Spec              `json:"spec"`
}

func decodeSource[Spec any](o *object) *source[Spec] {
	if o.root.Key("metadata", "generateName").Node.IsNull() || o.kind == kindWorkspaceKind {
		o.require(o.root.Key("metadata", "name"))
	}
	o.root.Node.Delete("status")
	var decoded source[Spec]
	manifest.Decode(o.root, &decoded, o)
	if name := decoded.Metadata.Name; name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
		o.Invalid(o.root.Key("metadata", "name"), errors.New(`must be at most 253 lower-case letters, digits, "-" and ".", and start and end with a letter or digit`))
	}
	return &decoded
}

// ownerFrom returns the user whom Kubeflow's web app recorded as the creator. Without it, Berth would
// give every workspace to whoever applies the output.
func ownerFrom(o *object, annotation string) string {
	at := o.root.Key("metadata", "annotations", annotation)
	owner := at.Node.Text()
	if owner != "" {
		o.warnf(at, "%q becomes spec.owner; check that the hub knows the user by this name, and apply as that user or an admin", owner)
	}
	return owner
}

// dropReserved removes the keys that only Berth may put on a pod.
func dropReserved(o *object, at manifest.Field, pod *berth.PodMetadata) {
	drop := func(at manifest.Field, values map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if domain, _, found := strings.Cut(key, "/"); found && inDomain(domain, berth.GroupVersion.Group) {
				o.warnf(at.Key(key), "left off the pod: keys under %s are reserved", berth.GroupVersion.Group)
				delete(values, key)
			}
		}
	}
	drop(at.Key("labels"), pod.Labels)
	drop(at.Key("annotations"), pod.Annotations)
}
