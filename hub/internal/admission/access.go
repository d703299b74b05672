package admission

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	// verbAdminister is the RBAC verb, on workspaces, of those who may say whose a workspace is.
	verbAdminister = "administer"
	// parallelChecks limits the calls to the API server that one request has in flight.
	parallelChecks = 8
)

// may asks the API server whether the user may do something.
func (s *server) may(ctx context.Context, user authenticationv1.UserInfo, action authorizationv1.ResourceAttributes) (bool, error) {
	extra := make(map[string]authorizationv1.ExtraValue, len(user.Extra))
	for key, values := range user.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: extra, ResourceAttributes: &action,
	}}
	if err := s.client.Create(ctx, review); err != nil {
		return false, fmt.Errorf("ask whether %q may %s %s: %w", user.Username, action.Verb, action.Resource, err)
	}
	return review.Status.Allowed, nil
}

func onWorkspace(verb, namespace, name string) authorizationv1.ResourceAttributes {
	return authorizationv1.ResourceAttributes{
		Verb: verb, Group: berth.GroupVersion.Group, Version: berth.GroupVersion.Version, Resource: "workspaces",
		Namespace: namespace, Name: name,
	}
}

// checkOwner lets anyone create their own workspace. Taking over another's is an admin's act too.
func (s *server) checkOwner(ctx context.Context, user authenticationv1.UserInfo, e workspaceEdit, f *findings) error {
	owner := e.next.Spec.Owner
	if owner == e.old.Spec.Owner || (e.created && owner == user.Username) {
		return nil
	}
	allowed, err := s.may(ctx, user, onWorkspace(verbAdminister, e.next.Namespace, e.next.Name))
	if err == nil && !allowed {
		f.refuse(field.Forbidden(field.NewPath("spec", "owner"), fmt.Sprintf(
			"user %q may not make %q the owner; leave owner out, or ask an admin for the verb %q on workspaces", user.Username, owner, verbAdminister)))
	}
	return err
}

// checkAsker lets only the owner or an admin ask for an operation on a workspace.
func (s *server) checkAsker(ctx context.Context, request *admissionv1.AdmissionRequest, op *berth.WorkspaceOperation, f *findings) error {
	user, name := request.UserInfo, string(op.Spec.Workspace)
	allowed, err := s.may(ctx, user, onWorkspace("update", request.Namespace, name))
	if err != nil {
		return err
	}
	at := field.NewPath("spec", "workspace")
	if !allowed {
		f.refuse(field.Forbidden(at, fmt.Sprintf("user %q may not update workspace %q, which an operation on it needs", user.Username, name)))
		return nil
	}
	// A workspace that does not exist has no owner: the operation would act on whoever's came next.
	var ws berth.Workspace
	if err := s.live.Get(ctx, client.ObjectKey{Namespace: request.Namespace, Name: name}, &ws); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read workspace %q: %w", name, err)
	}
	if ws.Spec.Owner == user.Username {
		return nil
	}
	if allowed, err = s.may(ctx, user, onWorkspace(verbAdminister, request.Namespace, name)); err == nil && !allowed {
		f.refuse(field.Forbidden(at, fmt.Sprintf("user %q owns no workspace %q; only its owner or an admin may ask for an operation on it, or cancel one", user.Username, name)))
	}
	return err
}

// naming is an object that a workspace's own spec names, and the field that names it.
type naming struct {
	kind member.ReferenceKind
	name string
	at   *field.Path
}

// newNamings lists the objects that the edit names and the workspace did not name before.
func (e workspaceEdit) newNamings() []naming {
	before, after := &e.old.Spec.PodTemplate, &e.next.Spec.PodTemplate
	seen := (&member.Template{Volumes: before.Volumes, Env: before.Env, Git: e.old.Spec.Git}).References()
	var added []naming
	collect := func(at *field.Path, template *member.Template) {
		for _, ref := range template.References() {
			if !slices.ContainsFunc(seen, func(s member.Reference) bool { return s.Kind == ref.Kind && s.Name == ref.Name }) {
				seen = append(seen, ref)
				added = append(added, naming{ref.Kind, ref.Name, at})
			}
		}
	}
	collect(podTemplatePath().Child("volumes"), &member.Template{Volumes: after.Volumes})
	collect(podTemplatePath().Child("env"), &member.Template{Env: after.Env})
	collect(field.NewPath("spec", "git", "secretName"), &member.Template{Git: e.next.Spec.Git})
	return added
}

// checkReferences keeps a workspace from being a way to read what its author may not.
func (s *server) checkReferences(ctx context.Context, user authenticationv1.UserInfo, e workspaceEdit, f *findings) error {
	namings := e.newNamings()
	objections := make([]string, len(namings))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelChecks)
	for i, named := range namings {
		group.Go(func() (err error) {
			objections[i], err = s.objection(ctx, user, e.next.Namespace, named)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, objection := range objections {
		if objection != "" {
			f.refuse(field.Forbidden(namings[i].at, objection))
		}
	}
	return nil
}

// objection says why the user's workspace may not name the object, or returns "". The user's rights come
// first, so that the answer tells nothing of an object to someone who may not read it.
func (s *server) objection(ctx context.Context, user authenticationv1.UserInfo, namespace string, named naming) (string, error) {
	if !isObjectName(named.name) {
		return fmt.Sprintf("%q cannot be the name of a %s", named.name, named.kind), nil
	}
	if prefix := member.PullSecretName(""); strings.HasPrefix(named.name, prefix) {
		return fmt.Sprintf("%s %q has the prefix %q, which is Berth's own; name another", named.kind, named.name, prefix), nil
	}
	var (
		object   client.Object
		resource string
		reader   client.Reader = s.client
	)
	switch named.kind {
	case member.ReferenceSecret:
		// Its type is not in the metadata that the cache holds.
		object, resource, reader = &corev1.Secret{}, "secrets", s.live
	case member.ReferenceConfigMap:
		object, resource = &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}}, "configmaps"
	case member.ReferenceClaim:
		object = &corev1.PersistentVolumeClaim{}
	}
	if resource != "" {
		read := authorizationv1.ResourceAttributes{Verb: "get", Version: "v1", Resource: resource, Namespace: namespace, Name: named.name}
		if allowed, err := s.may(ctx, user, read); err != nil {
			return "", err
		} else if !allowed {
			return fmt.Sprintf("user %q may not get %s %q, so cannot give it to a workspace; ask an admin for that right",
				user.Username, named.kind, named.name), nil
		}
	}
	switch err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: named.name}, object); {
	case apierrors.IsNotFound(err):
		return "", nil // the workspace waits for it, and it is checked again before it is delivered
	case err != nil:
		return "", fmt.Errorf("read %s %q: %w", named.kind, named.name, err)
	}
	var objection string
	if err := operator.CheckMountable(string(named.kind), object); err != nil {
		objection = err.Error()
	}
	return objection, nil
}
