// Package admission serves the hub's webhooks: the defaults and rules that a CRD's schema cannot state.
//
// A rule is checked when an object is created and when what it governs changes, so that an object
// which a later rule or a later edit of its kind made invalid can still be paused and repaired.
package admission

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// maxProblems limits the field errors in one reply.
const maxProblems = 100

// OperationsRoute is the one webhook that reads the snapshot store.
const OperationsRoute = "POST /validate/workspaceoperations"

type server struct {
	// client reads from the cache, and makes access reviews.
	client       client.Client
	live         client.Reader
	hubNamespace string
	deletedSpecs DeletedSpecs
}

// DeletedSpecs returns the specs that an undelete of the owner's workspace could bring back.
type DeletedSpecs func(ctx context.Context, key client.ObjectKey, owner string) ([]*berth.WorkspaceSpec, error)

// NewHandler returns the webhooks at the paths that the chart's webhooks.yaml names. c may read from a
// cache; live must not.
func NewHandler(c client.Client, live client.Reader, hubNamespace string, deletedSpecs DeletedSpecs) http.Handler {
	s := &server{client: c, live: live, hubNamespace: hubNamespace, deletedSpecs: deletedSpecs}
	mux := http.NewServeMux()
	for path, handle := range map[string]webhook.HandlerFunc{
		"/mutate/workspaces":            mutating(s.defaultWorkspace),
		"/mutate/workspaceoperations":   mutating(s.defaultOperation),
		"/validate/workspaces":          validating(s.checkWorkspace),
		"/validate/workspacekinds":      validating(s.checkKind),
		"/validate/workspaceoperations": validating(s.checkOperation),
		"/validate/workspacequotas":     validating(checkQuota),
		"/validate/storageclusters":     validating(s.checkStorageCluster),
		"/validate/storagegateways":     validating(s.checkStorageGateway),
		"/validate/memberclusters":      validating(checkMember),
	} {
		mux.Handle("POST "+path, &webhook.Webhook{Handler: handle})
	}
	return mux
}

// change is one request. old is nil on a create, and next is nil on a delete.
type change[T any] struct {
	request   *admissionv1.AdmissionRequest
	old, next *T
}

// findings gathers all that is wrong with an object, so that its author can mend it in one go.
type findings struct {
	problems field.ErrorList
	warnings []string
}

func (f *findings) refuse(problems ...*field.Error) { f.problems = append(f.problems, problems...) }

func (f *findings) warn(format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
}

// validating adapts a check. An error means that the check could not be made, unless it is a refusal.
func validating[T any](check func(context.Context, change[T], *findings) error) webhook.HandlerFunc {
	return func(ctx context.Context, request webhook.Request) webhook.Response {
		next, err := decode[T](request.Object.Raw)
		if err != nil {
			// The hub could not list its objects again if one that it cannot decode were stored.
			return webhook.Errored(http.StatusBadRequest, fmt.Errorf("cannot read the %s: %w", request.Kind.Kind, err))
		}
		old, err := decode[T](request.OldObject.Raw)
		if err != nil {
			old = nil // its replacement is checked in full, and nothing can depend on it
		}
		var found findings
		if err := check(ctx, change[T]{&request.AdmissionRequest, old, next}, &found); err != nil {
			return failed(err)
		}
		if len(found.problems) == 0 {
			return webhook.Allowed("").WithWarnings(found.warnings...)
		}
		groupKind := schema.GroupKind{Group: request.Kind.Group, Kind: request.Kind.Kind}
		invalid := apierrors.NewInvalid(groupKind, request.Name, found.problems[:min(len(found.problems), maxProblems)])
		return failed(refusal{invalid}).WithWarnings(found.warnings...)
	}
}

func decode[T any](raw []byte) (object *T, err error) {
	if len(raw) > 0 {
		return operator.DecodeUntrusted[*T](raw, json.Unmarshal)
	}
	return object, err
}

// refusal is an answer for the request's author, unlike an API error that the hub itself ran into.
type refusal struct{ *apierrors.StatusError }

func failed(err error) webhook.Response {
	if refused, ok := errors.AsType[refusal](err); ok {
		return webhook.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &refused.ErrStatus}}
	}
	return webhook.Errored(http.StatusInternalServerError, fmt.Errorf("the hub could not check the request; try again: %w", err))
}

// differ treats empty and absent lists and maps alike, and quantities by their value.
func differ[T any](a, b T) bool { return !equality.Semantic.DeepEqual(a, b) }
