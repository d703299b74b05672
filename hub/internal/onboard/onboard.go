package onboard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	// AnnotationUser names the user of a personal namespace.
	AnnotationUser = "berth.dev/user"
	// donePrefix and a hash of a rule's group mark a namespace for which that rule has run, so that what an
	// admin has since changed or removed stays so.
	donePrefix = "berth.dev/onboarded-"
	quotaName  = "default"
)

// Desk applies rules. Its client has the hub's rights, and no cache.
type Desk struct {
	Client client.Client
	Rules  []Rule
}

// Welcome applies each rule for one of the user's groups. It is safe to repeat, and to interrupt.
func (d *Desk) Welcome(ctx context.Context, user access.User) (err error) {
	for i := range d.Rules {
		if rule := &d.Rules[i]; slices.Contains(user.Groups, rule.Group) {
			if failure := d.apply(ctx, rule, user.Name); failure != nil {
				err = errors.Join(err, fmt.Errorf("setting up namespace %q: %w", rule.namespaceFor(user.Name), failure))
			}
		}
	}
	return err
}

func (d *Desk) apply(ctx context.Context, rule *Rule, user string) error {
	namespace, err := d.ensureNamespace(ctx, rule, user)
	if err != nil {
		return err
	}
	done := donePrefix + operator.Fingerprint([]byte(rule.Group))
	switch {
	case rule.Namespace == "" && namespace.Annotations[AnnotationUser] != user:
		return fmt.Errorf("it exists, and its annotation %s does not name this user", AnnotationUser)
	case namespace.Annotations[done] != "":
		return nil
	}
	for _, object := range furniture(rule, namespace.Name, user) {
		if err := d.Client.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return d.Client.Patch(ctx, namespace, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, done)))
}

func (d *Desk) ensureNamespace(ctx context.Context, rule *Rule, user string) (*corev1.Namespace, error) {
	key, namespace := client.ObjectKey{Name: rule.namespaceFor(user)}, &corev1.Namespace{}
	if err := d.Client.Get(ctx, key, namespace); !apierrors.IsNotFound(err) {
		return namespace, err
	}
	made := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: key.Name, Labels: maps.Clone(rule.Labels)}}
	if rule.Namespace == "" {
		made.Annotations = map[string]string{AnnotationUser: user}
	}
	if err := d.Client.Create(ctx, made); !apierrors.IsAlreadyExists(err) {
		return made, err
	}
	return namespace, d.Client.Get(ctx, key, namespace)
}

// furniture has the quota first, so that nobody has a role there without it.
func furniture(rule *Rule, namespace, user string) (objects []client.Object) {
	if rule.Quota != nil {
		objects = append(objects, &berth.WorkspaceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: quotaName}, Spec: *rule.Quota.DeepCopy()})
	}
	subject := rbacv1.Subject{Kind: rbacv1.GroupKind, Name: rule.Group}
	if rule.Namespace == "" {
		subject = rbacv1.Subject{Kind: rbacv1.UserKind, Name: user}
	}
	for _, role := range rule.roles() {
		objects = append(objects, &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: role + "-" + operator.Fingerprint([]byte(subject.Name))[:hashLength]},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
			Subjects:   []rbacv1.Subject{subject},
		})
	}
	return objects
}
