// Package namespace keeps the agent to the namespaces that it created or was given.
package namespace

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// annotationCreated tells a namespace that the agent created from one that an admin labelled for it.
const annotationCreated = "berth.dev/created"

// ClosedError says that the agent may not work in a namespace, or not yet.
type ClosedError struct {
	Name        string
	Terminating bool
}

func (e *ClosedError) Error() string {
	if e.Terminating {
		return fmt.Sprintf("namespace %q is being deleted on the member; Berth makes it again once it is gone", e.Name)
	}
	return fmt.Sprintf("namespace %q exists on the member but is not Berth's; to allow it, run there: kubectl label namespace %s %s=true",
		e.Name, e.Name, berth.LabelManaged)
}

// Managed reports whether the agent may work in the namespace.
func Managed(ns *corev1.Namespace) bool { return ns.Labels[berth.LabelManaged] == "true" }

// Labels are what a workspace wants on its namespace.
type Labels struct {
	Values map[string]string
	// Fresh lets them replace other values. It is true only just after the hub sent them: workspaces
	// that hold the labels of different times would otherwise overwrite each other's for ever.
	Fresh bool
}

// Ensure creates the namespace if it is missing, and gives the labels to one that the agent created.
// It returns a [ClosedError] if the agent may not work there.
func Ensure(ctx context.Context, c client.Client, name string, labels Labels) error {
	var ns corev1.Namespace
	err := c.Get(ctx, client.ObjectKey{Name: name}, &ns)
	if apierrors.IsNotFound(err) {
		return create(ctx, c, name, labels.Values)
	}
	if err != nil {
		return fmt.Errorf("reading namespace %q: %w", name, err)
	}
	if !Managed(&ns) || !ns.DeletionTimestamp.IsZero() {
		return &ClosedError{Name: name, Terminating: Managed(&ns)}
	}
	wanted := maps.Clone(ns.Labels)
	for key, value := range labels.Values {
		if _, set := wanted[key]; labels.Fresh || !set {
			wanted[key] = value
		}
	}
	wanted[berth.LabelManaged] = "true"
	if ns.Annotations[annotationCreated] != "true" || maps.Equal(wanted, ns.Labels) {
		return nil
	}
	patch := client.MergeFrom(ns.DeepCopy())
	ns.Labels = wanted
	if err := c.Patch(ctx, &ns, patch); err != nil {
		return fmt.Errorf("labelling namespace %q: %w", name, err)
	}
	return nil
}

func create(ctx context.Context, c client.Client, name string, labels map[string]string) error {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:        name,
		Labels:      map[string]string{},
		Annotations: map[string]string{annotationCreated: "true"},
	}}
	maps.Copy(ns.Labels, labels)
	ns.Labels[berth.LabelManaged] = "true"
	// AlreadyExists is an error too: until the cache has the namespace, whose it is is unknown.
	if err := c.Create(ctx, ns); err != nil {
		return fmt.Errorf("creating namespace %q: %w", name, err)
	}
	return nil
}
