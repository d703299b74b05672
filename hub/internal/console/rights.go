package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/access/connect"
	"github.com/berth-project/berth/hub/internal/onboard"
)

const (
	// indexByPerson finds the workspaces, or the RoleBindings, that name a user or a group.
	indexByPerson = "console.person"
	// maxNamespaces bounds a menu, and the questions to RBAC that fill it.
	maxNamespaces = 200
)

// right is a rule of RBAC.
type right = authorizationv1.ResourceAttributes

func to(verb, resource string) right {
	return right{Verb: verb, Group: berth.GroupVersion.Group, Resource: resource}
}

var (
	listWorkspaces       = to("list", "workspaces")
	createWorkspaces     = to("create", "workspaces")
	changeWorkspaces     = to("patch", "workspaces")
	administerWorkspaces = to("administer", "workspaces")
	listOperations       = to("list", "workspaceoperations")
	createOperations     = to("create", "workspaceoperations")
	listQuotas           = to("list", "workspacequotas")
	listKinds            = to("list", "workspacekinds")
	listMembers          = to("list", "memberclusters")

	readSecrets      = right{Verb: "get", Resource: "secrets"}
	browseWorkspaces = right{Verb: "get", Group: connect.Group, Resource: "workspaces", Subresource: string(connect.SubresourceProxy)}
	explainPresent   = right{Verb: "get", Group: connect.Group, Resource: "workspaces", Subresource: string(connect.SubresourceExplanation)}
	explainProposed  = right{Verb: "create", Group: connect.Group, Resource: "workspaces", Subresource: string(connect.SubresourceExplanation)}
)

// mayAll reports whether the user has each right in the namespace, or with none in the whole cluster.
func (c *Console) mayAll(v *visit, namespace string, rights ...right) (bool, error) {
	for _, r := range rights {
		r.Namespace = namespace
		if allowed, err := c.Gateway.Guard.May(v.ctx, v.user(), r); err != nil || !allowed {
			return false, err
		}
	}
	return true, nil
}

// listIfAllowed reads from the cache what the user could list, and otherwise leaves the list empty. Its
// items are read-only.
func (c *Console) listIfAllowed(v *visit, r right, namespace string, list client.ObjectList) error {
	allowed, err := c.mayAll(v, namespace, r)
	if err != nil || !allowed {
		return err
	}
	if err := c.cache.List(v.ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing %s: %w", r.Resource, err)
	}
	return nil
}

func (c *Console) forAdmins(serve func(*visit) error) func(*visit) error {
	return func(v *visit) error {
		if !v.admin {
			return refuse(http.StatusForbidden, "The fleet is for those who have the role berth-admin in the whole cluster.")
		}
		return serve(v)
	}
}

func person(kind, name string) string { return kind + " " + name }

func personsOf(user string, groups []string) []string {
	keys := []string{person(rbacv1.UserKind, user)}
	for _, group := range groups {
		keys = append(keys, person(rbacv1.GroupKind, group))
	}
	return keys
}

func personsFor(user access.User) []string { return personsOf(user.Name, user.Groups) }

func peopleOf(object client.Object) []string {
	ws, _ := object.(*berth.Workspace)
	keys := personsOf(ws.Spec.Owner, ws.Spec.Sharing.Groups)
	for _, guest := range ws.Spec.Sharing.Users {
		keys = append(keys, person(rbacv1.UserKind, guest))
	}
	return keys
}

func subjectsOf(object client.Object) (keys []string) {
	binding, _ := object.(*rbacv1.RoleBinding)
	for _, s := range binding.Subjects {
		if s.Kind == rbacv1.ServiceAccountKind {
			s.Kind, s.Name = rbacv1.UserKind, "system:serviceaccount:"+cmp.Or(s.Namespace, binding.Namespace)+":"+s.Name
		}
		keys = append(keys, person(s.Kind, s.Name))
	}
	return keys
}

// namespacesWith returns those in which the user has the right, their personal ones first. RBAC cannot
// list them, so each that has a binding for the user is asked about.
func (c *Console) namespacesWith(v *visit, r right) (names []string, err error) {
	everywhere, err := c.mayAll(v, "", r)
	if err != nil {
		return nil, err
	}
	bound, err := c.boundNamespaces(v)
	if err != nil {
		return nil, err
	}
	var all corev1.NamespaceList
	if err := c.cache.List(v.ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing namespaces: %w", err)
	}
	candidates := slices.DeleteFunc(all.Items, func(n corev1.Namespace) bool {
		open := bound.Has(n.Name) || (everywhere && n.Annotations[onboard.AnnotationUser] == "")
		return !open || !n.DeletionTimestamp.IsZero() || onboard.Reserved(n.Name, c.HubNamespace)
	})
	rank := func(n *corev1.Namespace) int {
		return slices.Index([]bool{n.Annotations[onboard.AnnotationUser] == v.user().Name, bound.Has(n.Name), n.Name == corev1.NamespaceDefault, true}, true)
	}
	slices.SortFunc(candidates, func(a, b corev1.Namespace) int {
		return cmp.Or(cmp.Compare(rank(&a), rank(&b)), cmp.Compare(a.Name, b.Name))
	})
	for i := range min(len(candidates), maxNamespaces) {
		allowed := everywhere
		if !allowed {
			if allowed, err = c.mayAll(v, candidates[i].Name, r); err != nil {
				return nil, err
			}
		}
		if allowed {
			names = append(names, candidates[i].Name)
		}
	}
	return names, nil
}

func (c *Console) boundNamespaces(v *visit) (sets.Set[string], error) {
	bound := sets.New[string]()
	for _, key := range personsFor(v.user()) {
		var bindings rbacv1.RoleBindingList
		if err := c.cache.List(v.ctx, &bindings, client.MatchingFields{indexByPerson: key}, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing RoleBindings: %w", err)
		}
		for i := range bindings.Items {
			bound.Insert(bindings.Items[i].Namespace)
		}
	}
	return bound, nil
}
