package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// ensure creates a child, or lets repair change the one that exists, and returns it as stored.
func ensure[T any, P pointer[T]](ctx context.Context, p *pass, kind string, want P, repair func(P)) (P, error) {
	got, created, err := findOrCreate(ctx, p, kind, want)
	if err != nil || created {
		return got, err
	}
	if !render.BelongsTo(got, p.Workspace) {
		return nil, nameTaken(kind, got.GetName())
	}
	return update(ctx, p, kind, got, repair)
}

// findOrCreate returns the object that has want's name, whoever's it is.
func findOrCreate[T any, P pointer[T]](ctx context.Context, p *pass, kind string, want P) (got P, created bool, err error) {
	name := want.GetName()
	got, err = find[T, P](ctx, p, p.client, kind, name)
	if err == nil && got == nil && p.Workspace.Status.Reason == berth.ReasonNameTaken {
		got, err = find[T, P](ctx, p, p.live, kind, name) // waiting for a name takes reads, not writes
	}
	if err != nil || got != nil {
		return got, false, err
	}
	refusal := p.client.Create(ctx, want)
	if refusal == nil {
		return want, true, nil
	}
	// The cache has only objects that carry Berth's labels.
	if apierrors.IsAlreadyExists(refusal) {
		got, err = find[T, P](ctx, p, p.live, kind, name)
	}
	if got == nil {
		return nil, false, fmt.Errorf("creating %s %q: %w", kind, name, cmp.Or(err, refusal))
	}
	return got, false, nil
}

// update writes a child if change, or giving it the workspace's labels and owner, makes a difference.
// It leaves got as it was, and returns it if nothing was written.
func update[T any, P pointer[T]](ctx context.Context, p *pass, kind string, got P, change func(P)) (P, error) {
	changed, _ := got.DeepCopyObject().(P)
	changed.SetLabels(labels.Merge(changed.GetLabels(), render.Labels(p.Workspace)))
	setController(changed, render.Owner(p.Workspace))
	change(changed)
	if operator.Same(got, changed) {
		return got, nil
	}
	if err := p.client.Update(ctx, changed); err != nil {
		return got, fmt.Errorf("updating %s %q: %w", kind, got.GetName(), err)
	}
	return changed, nil
}

func setController(object metav1.Object, owner metav1.OwnerReference) {
	if present := metav1.GetControllerOfNoCopy(object); present != nil && present.UID == owner.UID {
		return
	}
	others := slices.DeleteFunc(object.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		return ref.Kind == owner.Kind || ref.Controller != nil && *ref.Controller
	})
	object.SetOwnerReferences(append(others, owner))
}

// remove deletes exactly this object, and not a later one of its name.
func (p *pass) remove(ctx context.Context, kind string, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	err := p.client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s %q: %w", kind, object.GetName(), err)
	}
	return nil
}

func removeOwn[T any, P pointer[T]](ctx context.Context, p *pass, kind, name string) error {
	object, err := findOwn[T, P](ctx, p, p.client, kind, name)
	if object == nil {
		return err
	}
	return p.remove(ctx, kind, object)
}

func (p *pass) ensureAccount(ctx context.Context) error {
	want := render.ServiceAccount(p.Workspace)
	if want == nil {
		return p.retireAccount(ctx)
	}
	_, err := ensure(ctx, p, kindAccount, want, func(got *corev1.ServiceAccount) {
		for key := range strings.SplitSeq(got.Annotations[render.AnnotationOwnKeys], ",") {
			delete(got.Annotations, key)
		}
		delete(got.Annotations, render.AnnotationOwnKeys)
		got.Annotations = labels.Merge(got.Annotations, want.Annotations)
	})
	return err
}

// retireAccount removes the workspace's own account once no pod runs, or could be made to run, as it.
func (p *pass) retireAccount(ctx context.Context) error {
	own := render.OwnAccountName(p.Workspace)
	if render.AccountName(p.Workspace) == own ||
		p.Pod != nil && p.Pod.Spec.ServiceAccountName == own ||
		p.Set != nil && *p.Set.Spec.Replicas > 0 && p.Set.Spec.Template.Spec.ServiceAccountName == own {
		return nil
	}
	return removeOwn[corev1.ServiceAccount](ctx, p, kindAccount, own)
}

func (p *pass) ensureService(ctx context.Context) error {
	want := render.Service(p.Workspace)
	_, err := ensure(ctx, p, kindService, want, func(got *corev1.Service) {
		spec := &got.Spec
		if spec.Type != want.Spec.Type {
			*spec = want.Spec
		}
		spec.Selector, spec.Ports, spec.ExternalIPs = want.Spec.Selector, want.Spec.Ports, nil
	})
	return err
}

func (p *pass) ensureBindings(ctx context.Context) error {
	var first error
	for _, want := range render.RoleBindings(p.Workspace) {
		_, err := ensure(ctx, p, kindBinding, want, func(got *rbacv1.RoleBinding) { got.Subjects = want.Subjects })
		if deniesBind(err) {
			err = obstacle(berth.WorkspaceError, berth.ReasonRefusedByMember, fmt.Sprintf(
				"the member's agent may not bind ClusterRole %q; add it to bindableClusterRoles in the values of the berth-agent chart, or take it out of the kind",
				want.RoleRef.Name))
		}
		first = cmp.Or(first, err)
	}
	return first
}

// deniesBind reports whether err is RBAC's answer to one who may not bind a role. If the role does not
// exist, that answer is NotFound, which otherwise means that the namespace has gone.
func deniesBind(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		return status.ErrStatus.Details != nil && status.ErrStatus.Details.Group == rbacv1.GroupName
	}
	return apierrors.IsForbidden(err) && !isRace(err)
}

// pruneBindings removes the workspace's RoleBindings other than those to keep.
func (p *pass) pruneBindings(ctx context.Context, keep []*rbacv1.RoleBinding) error {
	var bindings rbacv1.RoleBindingList
	ws := p.Workspace
	if err := p.client.List(ctx, &bindings, client.InNamespace(ws.Spec.Namespace), client.MatchingFields{indexID: ws.Name}); err != nil {
		return fmt.Errorf("listing RoleBindings: %w", err)
	}
	var first error
	for i := range bindings.Items {
		got := &bindings.Items[i]
		if !slices.ContainsFunc(keep, func(want *rbacv1.RoleBinding) bool { return want.Name == got.Name && want.RoleRef == got.RoleRef }) {
			first = cmp.Or(first, p.remove(ctx, kindBinding, got))
		}
	}
	return first
}
