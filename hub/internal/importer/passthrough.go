package importer

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/importer/manifest"
)

// inventory is what one object's conversion needs to know of the others.
type inventory struct {
	kinds map[string]*convertedKind
	// boundIn gives, by a claim's name, the namespaces in which some manifest shows it as ever bound.
	boundIn map[string]map[string]bool
}

func survey(objects []*object) *inventory {
	known := &inventory{kinds: map[string]*convertedKind{}, boundIn: map[string]map[string]bool{}}
	for _, o := range objects {
		if o.isCore(kindClaim) && everBound(o.root.Node) {
			if known.boundIn[o.name] == nil {
				known.boundIn[o.name] = map[string]bool{}
			}
			known.boundIn[o.name][o.namespace] = true
		}
	}
	return known
}

func (known *inventory) addKind(k *convertedKind) { known.kinds[k.kind.Name] = k }

// wasBound errs towards yes: a manifest without a namespace may be applied to any.
func (known *inventory) wasBound(claim identity) bool {
	namespaces := known.boundIn[claim.name]
	return namespaces[claim.namespace] || namespaces[""] || claim.namespace == "" && len(namespaces) > 0
}

func everBound(claim *manifest.Node) bool {
	annotations, phase := claim.Get("metadata", "annotations"), claim.Get("status", "phase").Text()
	return claim.Get("spec", "volumeName").Text() != "" ||
		annotations.Get(volume.AnnBindCompleted) != nil || annotations.Get(volume.AnnBoundByController) != nil ||
		annotations.Get(berth.AnnotationClaimCreated).Text() == "true" ||
		phase == string(corev1.ClaimBound) || phase == string(corev1.ClaimLost)
}

// passThrough returns an object that is not Berth's to convert.
func passThrough(o *object, known *inventory) *manifest.Node {
	switch secretType := o.root.Key("type"); {
	case o.isCore(kindClaim):
		convertClaim(o, known)
	case o.isCore(kindSecret) && secretType.Node.Text() == string(corev1.SecretTypeServiceAccountToken):
		o.warnf(secretType, "a token of the old cluster: no workspace may name a token Secret, and the hub deletes one whose account it lacks; do not apply it")
	case o.isCore("ServiceAccount"):
		o.warnf(o.root.Key("kind"), "passed through, but Berth does not copy accounts to members; create it, and its role bindings, on each member that needs it")
	case o.isCore("PersistentVolume"):
		o.warnf(o.root.Key("kind"), "passed through, but it belongs to the old cluster; on the hub it could bind a claim or delete the disk, so do not apply it")
	case inDomain(o.group, kubeflowGroup):
		o.warnf(o.root.Key("kind"), "passed through, but Berth does not act on it, and a hub without Kubeflow refuses it")
	}
	o.root.Node.Delete("status")
	return o.root.Node
}

func convertClaim(o *object, known *inventory) {
	// Decoding only checks the types: a claim that cannot be read must not pass for one that was never bound.
	manifest.Decode(o.root, &corev1.PersistentVolumeClaim{}, keepUnknown{o})
	spec, annotations := o.root.Key("spec"), o.root.Node.Get("metadata", "annotations")
	if o.require(o.root.Key("metadata", "name"), spec); o.err != nil {
		return
	}
	annotations.Delete(volume.AnnBindCompleted, volume.AnnBoundByController, volume.AnnSelectedNode,
		volume.AnnStorageProvisioner, volume.AnnBetaStorageProvisioner, volume.AnnMigratedTo)
	class := spec.Key("storageClassName")
	if known.wasBound(o.identity) {
		o.warnf(spec.Key("volumeName"), "the claim was bound, so Berth never makes it again and its workspaces wait for the member that has it; "+
			"join the old cluster and label the namespace there %s=true", berth.LabelManaged)
		markCreated(o)
		return
	}
	o.warnf(spec, "the claim shows no sign of having been bound, so it is a template: unless a member has it, Berth makes it, empty; "+
		"if it holds files, import it from kubectl get -o yaml instead")
	switch {
	case class.Node != nil && class.Node.Scalar == "":
		o.warnf(class, `"" asked for a volume without a class; in a template it means the member's default class`)
	case class.Node.IsNull() && annotations.Get(corev1.BetaStorageClassAnnotation) == nil:
		// Left unset, it would get the hub's default class, which the member may not have.
		spec.Node.Ensure("storageClassName").Scalar = ""
	}
}

// markCreated leaves a claim that only records that it exists elsewhere. With no class nothing
// provisions it, and no volume matches its selector.
func markCreated(o *object) {
	const anyLabel = berth.AnnotationClaimCreated
	spec := o.root.Key("spec")
	selector, err := manifest.From(metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: anyLabel, Operator: metav1.LabelSelectorOpExists},
		{Key: anyLabel, Operator: metav1.LabelSelectorOpDoesNotExist},
	}})
	if err != nil {
		o.Invalid(spec, err)
		return
	}
	spec.Node.Delete("volumeName", "dataSource", "dataSourceRef", "volumeAttributesClassName")
	spec.Node.Set("selector", selector)
	spec.Node.Ensure("storageClassName").Scalar = ""
	annotations := o.root.Node.Ensure("metadata").Ensure("annotations")
	annotations.Delete(corev1.BetaStorageClassAnnotation)
	annotations.Ensure(berth.AnnotationClaimCreated).Scalar = "true"
}

// keepUnknown reports on an object whose unknown fields pass through with the rest.
type keepUnknown struct{ *object }

func (k keepUnknown) Unknown(at manifest.Field) { k.warnf(at, "unknown field; passed through") }
