package workspace

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/home"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// checkReferences returns an obstacle if a new pod would use an object that it may not, or that is missing.
func (p *pass) checkReferences(ctx context.Context) error {
	spec := &p.Workspace.Spec
	var missing []string
	for _, ref := range spec.Template.References() {
		// Its label is not enough: a pod would get an optional Secret that is made after it has started.
		if ref.Kind == member.ReferenceSecret && strings.HasPrefix(ref.Name, render.MoverSecretPrefix) {
			return nextPodObstacle(berth.WorkspaceError, berth.ReasonRefusedByMember, fmt.Sprintf("Secret %q belongs to Berth itself; name another", ref.Name))
		}
		object, err := p.lookUp(ctx, ref)
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading %s %q: %w", ref.Kind, ref.Name, err)
		}
		if err == nil {
			refusal := operator.CheckMountable(string(ref.Kind), object)
			if ref.Kind == member.ReferenceClaim {
				refusal = cmp.Or(refusal, home.CheckNamed(object, &spec.Defaults))
			}
			if refusal != nil {
				return nextPodObstacle(berth.WorkspaceError, berth.ReasonRefusedByMember, refusal.Error())
			}
		}
		switch {
		case ref.Optional:
		case err != nil:
			missing = append(missing, fmt.Sprintf("%s %q", ref.Kind, ref.Name))
		case ref.Kind == member.ReferenceClaim && object.GetDeletionTimestamp() != nil:
			missing = append(missing, fmt.Sprintf("%s %q (being deleted)", ref.Kind, ref.Name))
		}
	}
	if len(missing) > 0 {
		return nextPodObstacle(berth.WorkspacePending, berth.ReasonMissingObject, fmt.Sprintf(
			"namespace %q lacks %s; create what is missing on the hub or on the member", spec.Namespace, strings.Join(missing, ", ")))
	}
	return p.checkNamedAccount(ctx)
}

func (p *pass) checkNamedAccount(ctx context.Context) error {
	spec := &p.Workspace.Spec
	name := string(spec.Template.ServiceAccount.Name)
	if name == "" {
		return nil
	}
	_, err := p.liveMetadata(ctx, kindAccount, name)
	if apierrors.IsNotFound(err) {
		return nextPodObstacle(berth.WorkspacePending, berth.ReasonMissingObject, fmt.Sprintf(
			"namespace %q lacks ServiceAccount %q, which the kind names; create it on the member", spec.Namespace, name))
	}
	if err != nil {
		return fmt.Errorf("reading ServiceAccount %q: %w", name, err)
	}
	return nil
}

// lookUp reads a referenced object. The cache has every claim, but only the Secrets and ConfigMaps that
// came from the hub; the content of the others is none of the agent's business.
func (p *pass) lookUp(ctx context.Context, ref member.Reference) (client.Object, error) {
	var object client.Object
	switch ref.Kind {
	case member.ReferenceClaim:
		object = &corev1.PersistentVolumeClaim{}
	case member.ReferenceSecret:
		object = &corev1.Secret{}
	case member.ReferenceConfigMap:
		object = &corev1.ConfigMap{}
	}
	// No object can have a name that is not valid, and the client refuses to ask for some of those.
	if len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
		return nil, apierrors.NewNotFound(corev1.Resource(string(ref.Kind)), ref.Name)
	}
	err := p.client.Get(ctx, client.ObjectKey{Namespace: p.Workspace.Spec.Namespace, Name: ref.Name}, object)
	if apierrors.IsNotFound(err) && ref.Kind != member.ReferenceClaim {
		return p.liveMetadata(ctx, string(ref.Kind), ref.Name)
	}
	return object, err
}

func (p *pass) liveMetadata(ctx context.Context, kind, name string) (client.Object, error) {
	object := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
	return object, p.live.Get(ctx, client.ObjectKey{Namespace: p.Workspace.Spec.Namespace, Name: name}, object)
}
