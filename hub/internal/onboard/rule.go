// Package onboard gives people a namespace, a role and a quota when they first sign in.
package onboard

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	defaultRole = "berth-user"
	// A personal namespace is named by the rule's prefix, the start of the user's name and a hash of all of it.
	defaultPrefix = "user-"
	maxPrefix     = 20
	maxNamePart   = 30
	hashLength    = 8
)

// Rule says what the members of a group get.
type Rule struct {
	// Group is named as in RBAC, with any prefix. Everyone is in system:authenticated.
	Group string `json:"group"`
	// Namespace is one that the group shares. If it is empty, each member gets their own.
	Namespace string `json:"namespace,omitempty"`
	// Prefix starts the names of those personal namespaces. It defaults to "user-".
	Prefix string `json:"prefix,omitempty"`
	// Roles are the ClusterRoles to bind there. They default to berth-user.
	Roles []string `json:"roles,omitempty"`
	// Labels are set on a namespace that the rule creates.
	Labels map[string]string `json:"labels,omitempty"`
	// Quota, if set, becomes the namespace's WorkspaceQuota "default", unless it has one of that name.
	Quota *berth.WorkspaceQuotaSpec `json:"quota,omitempty"`
}

// Validate takes the hub's own namespace, which no rule may open.
func (r *Rule) Validate(hubNamespace string) error {
	name := r.namespaceFor("someone")
	switch {
	case r.Group == "":
		return errors.New("it needs a group")
	case r.Namespace != "" && r.Prefix != "":
		return errors.New("it takes a namespace to share or a prefix for personal ones, not both")
	case len(r.Prefix) > maxPrefix:
		return fmt.Errorf("its prefix has more than %d characters", maxPrefix)
	case len(validation.IsDNS1123Label(name)) > 0:
		return fmt.Errorf("%q cannot be a namespace's name; use lower-case letters, digits and dashes", name)
	case Reserved(name, hubNamespace):
		return fmt.Errorf("namespace %q is kept for Kubernetes or Berth", name)
	}
	return metavalidation.ValidateLabels(r.Labels, field.NewPath("labels")).ToAggregate()
}

// Reserved reports whether the namespace is no place for workspaces.
func Reserved(name, hubNamespace string) bool {
	return name == hubNamespace || name == berth.HostedNamespace || name == member.StorageNamespace || strings.HasPrefix(name, "kube-")
}

var unfitForName = regexp.MustCompile(`[^a-z0-9]+`)

func (r *Rule) namespaceFor(user string) string {
	if r.Namespace != "" {
		return r.Namespace
	}
	name, _, _ := strings.Cut(user[strings.LastIndexAny(user, "#:")+1:], "@")
	name = strings.TrimLeft(unfitForName.ReplaceAllString(strings.ToLower(name), "-"), "-")
	name = strings.TrimRight(name[:min(len(name), maxNamePart)], "-")
	return cmp.Or(r.Prefix, defaultPrefix) + strings.TrimPrefix(name+"-", "-") + operator.Fingerprint([]byte(user))[:hashLength]
}

func (r *Rule) roles() []string {
	if len(r.Roles) == 0 {
		return []string{defaultRole}
	}
	return r.Roles
}
