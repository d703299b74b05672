package admission

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

// document is an object that the schema has yet to check. It stays untyped so that the patch holds the
// defaults and nothing else, and so that a value of the wrong type gets the API server's own message.
type document struct{ unstructured.Unstructured }

func (d *document) text(path ...string) string {
	value, _, _ := unstructured.NestedString(d.Object, path...)
	return value
}

// fill sets a string that is absent or empty.
func (d *document) fill(value string, path ...string) {
	present, found, err := unstructured.NestedFieldNoCopy(d.Object, path...)
	if value != "" && err == nil && (!found || present == "") {
		_ = unstructured.SetNestedField(d.Object, value, path...) // fails only on what the schema refuses
	}
}

// keep gives a string that an update has emptied its old value.
func (d *document) keep(old *document, path ...string) { d.fill(old.text(path...), path...) }

// untrack drops the managedFields of a new object, unless server-side apply made it. The API server then
// keeps none until the first apply, which makes each write of the status much cheaper.
func (d *document) untrack() {
	found, _, _ := unstructured.NestedFieldNoCopy(d.Object, "metadata", "managedFields")
	entries, _ := found.([]any)
	if !slices.ContainsFunc(entries, func(entry any) bool {
		fields, _ := entry.(map[string]any)
		return fields["operation"] == string(metav1.ManagedFieldsOperationApply)
	}) {
		d.SetManagedFields(nil)
	}
}

func mutating(mutate func(context.Context, change[document]) error) webhook.HandlerFunc {
	return func(ctx context.Context, request webhook.Request) webhook.Response {
		c := change[document]{request: &request.AdmissionRequest, next: &document{}}
		err := c.next.UnmarshalJSON(request.Object.Raw)
		if err == nil && request.Operation == admissionv1.Update {
			c.old = &document{}
			err = c.old.UnmarshalJSON(request.OldObject.Raw)
		}
		if err != nil {
			return webhook.Errored(http.StatusBadRequest, fmt.Errorf("cannot read the %s: %w", request.Kind.Kind, err))
		}
		if err := mutate(ctx, c); err != nil {
			return failed(err)
		}
		mutated, err := c.next.MarshalJSON()
		if err != nil {
			return failed(err)
		}
		return webhook.PatchResponseFromRaw(request.Object.Raw, mutated)
	}
}

func (s *server) defaultWorkspace(ctx context.Context, c change[document]) error {
	owner := []string{"spec", "owner"}
	image := []string{"spec", "podTemplate", "options", "imageConfig"}
	size := []string{"spec", "podTemplate", "options", "podConfig"}
	if c.old != nil {
		// An option that was never set stays unset: filling it in now would replace a running pod.
		for _, path := range [][]string{owner, image, size} {
			c.next.keep(c.old, path...)
		}
		c.next.keepStorage(c.old)
		if c.old.GetDeletionTimestamp() == nil && controllerutil.ContainsFinalizer(c.old, berth.FinalizerWorkspace) {
			controllerutil.AddFinalizer(c.next, berth.FinalizerWorkspace) // kubectl replace drops it
		}
		return nil
	}
	controllerutil.AddFinalizer(c.next, berth.FinalizerWorkspace)
	c.next.untrack()
	c.next.fill(c.request.UserInfo.Username, owner...)
	name := c.next.text("spec", "kind")
	if !isObjectName(name) {
		return nil
	}
	k, err := getKind(ctx, s.client, name)
	if err != nil {
		k, err = getKind(ctx, s.live, name) // one kubectl apply may hold both
	}
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	defaults := kind.Chosen(k, berth.WorkspaceOptions{})
	c.next.fill(string(defaults.ImageConfig), image...)
	c.next.fill(string(defaults.PodConfig), size...)
	return c.next.defaultStorage(k.Spec.Storage)
}

func isObjectName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// getKind returns a read-only kind.
func getKind(ctx context.Context, c client.Reader, name string) (*berth.WorkspaceKind, error) {
	var k berth.WorkspaceKind
	if err := c.Get(ctx, client.ObjectKey{Name: name}, &k, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("read WorkspaceKind %q: %w", name, err)
	}
	return &k, nil
}
