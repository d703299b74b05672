package storagepod

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/berth-project/berth/agent/internal/seaweed"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
	"github.com/berth-project/berth/pkg/storagekey"
)

// How long until the next pass. A member has few stores, so their objects are read when needed, not watched.
const (
	LookSoon  = time.Second
	LookLater = 10 * time.Second
)

// Member is one member's API server, for one pass.
type Member struct {
	*Options

	// Client's cache has the Assigned resources, the hub's Secrets and the nodes. The rest is read from Live.
	Client client.Client
	Live   client.Reader
}

// ControllerOptions are those of both reconcilers.
func ControllerOptions() controller.TypedOptions[mcreconcile.Request] {
	return controller.TypedOptions[mcreconcile.Request]{
		MaxConcurrentReconciles: 4, ReconciliationTimeout: 2 * time.Minute, RateLimiter: operator.RetryLimiter[mcreconcile.Request](),
		SkipNameValidation: new(true), // one process may run many agents
	}
}

// Reconciler makes one of a pass that returns how long to wait for the next.
func (o *Options) Reconciler(mgr mcmanager.Manager, pass func(ctx context.Context, m Member, name string) (time.Duration, error)) mcreconcile.Func {
	return func(ctx context.Context, req mcreconcile.Request) (reconcile.Result, error) {
		cluster, err := mgr.GetCluster(ctx, req.ClusterName)
		if err != nil {
			return reconcile.Result{}, fmt.Errorf("finding member %q: %w", req.ClusterName, err)
		}
		after, err := pass(ctx, Member{o, cluster.GetClient(), cluster.GetAPIReader()}, req.Name)
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			after, err = LookSoon, nil
		}
		if err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{RequeueAfter: after}, nil
	}
}

// Key names an object in the namespace of stores.
func Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: member.StorageNamespace, Name: name}
}

// Secret returns the data of one that the hub delivers, or nil while it is on its way.
func (m Member) Secret(ctx context.Context, name string) (map[string][]byte, error) {
	var secret corev1.Secret
	err := m.Client.Get(ctx, Key(name), &secret)
	return secret.Data, client.IgnoreNotFound(err)
}

// Connect returns a client for the pods of the store that has the key. Close its idle connections after use.
func (m Member) Connect(key storagekey.Key) (seaweed.Client, error) {
	identity, err := key.Identity("agent")
	if err != nil {
		return seaweed.Client{}, err
	}
	return seaweed.NewClient(identity, m.Dial)
}

// List fills a list with the objects of an owner.
func (m Member) List(ctx context.Context, list client.ObjectList, owner labels.Set) error {
	if err := m.Live.List(ctx, list, client.InNamespace(member.StorageNamespace), client.MatchingLabels(owner)); err != nil {
		return fmt.Errorf("listing %T: %w", list, err)
	}
	return nil
}

// Delete removes an object by its name, and with it what it controls.
func (m Member) Delete(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	if err := m.Client.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %T %q: %w", object, object.GetName(), err)
	}
	return nil
}

// Apply creates the object, or updates the one of that name if change says so. It returns what is stored.
func Apply[T any, P interface {
	*T
	client.Object
}](ctx context.Context, m Member, want P, change func(got P) bool) (P, error) {
	got := P(new(T))
	err := m.Live.Get(ctx, client.ObjectKeyFromObject(want), got)
	switch {
	case apierrors.IsNotFound(err):
		got, err = want, m.Client.Create(ctx, want)
	case err != nil:
	case got.GetLabels()[LabelCluster] != want.GetLabels()[LabelCluster] || got.GetLabels()[LabelGateway] != want.GetLabels()[LabelGateway]:
		return nil, Refusef("%q in namespace %s belongs to something else; delete it, or choose another name", got.GetName(), member.StorageNamespace)
	case change(got):
		err = m.Client.Update(ctx, got)
	}
	if err != nil {
		return nil, fmt.Errorf("writing %q: %w", want.GetName(), err)
	}
	return got, nil
}

// ApplyStatefulSet compares hashes, since defaults and webhooks make a stored template differ.
func (m Member) ApplyStatefulSet(ctx context.Context, want *appsv1.StatefulSet) error {
	_, err := Apply(ctx, m, want, func(got *appsv1.StatefulSet) bool {
		differs := HashOf(&got.Spec.Template.ObjectMeta) != HashOf(&want.Spec.Template.ObjectMeta) || *got.Spec.Replicas != *want.Spec.Replicas
		got.Spec.Template, got.Spec.Replicas = want.Spec.Template, want.Spec.Replicas
		return differs
	})
	return err
}

// ApplyDeployment does the same.
func (m Member) ApplyDeployment(ctx context.Context, want *appsv1.Deployment) error {
	_, err := Apply(ctx, m, want, func(got *appsv1.Deployment) bool {
		differs := HashOf(&got.Spec.Template.ObjectMeta) != HashOf(&want.Spec.Template.ObjectMeta) || *got.Spec.Replicas != *want.Spec.Replicas
		got.Spec = want.Spec
		return differs
	})
	return err
}

// annotationOwnKeys lists the annotations of a Service that came from the hub.
const annotationOwnKeys = "berth.dev/own-annotations"

// ApplyService keeps the addresses and ports that the Service has been given, and others' annotations.
func (m Member) ApplyService(ctx context.Context, want *corev1.Service) (*corev1.Service, error) {
	own := make([]string, 0, len(want.Annotations))
	for key := range want.Annotations {
		own = append(own, key)
	}
	slices.Sort(own)
	want.Annotations = labels.Merge(want.Annotations, labels.Set{annotationHash: Fingerprint(want), annotationOwnKeys: strings.Join(own, ",")})
	return Apply(ctx, m, want, func(got *corev1.Service) bool {
		if HashOf(&got.ObjectMeta) == HashOf(&want.ObjectMeta) && len(got.Spec.Ports) == len(want.Spec.Ports) {
			return false
		}
		for key := range strings.SplitSeq(got.Annotations[annotationOwnKeys], ",") {
			delete(got.Annotations, key)
		}
		got.Annotations = labels.Merge(got.Annotations, want.Annotations)
		spec := &got.Spec
		spec.Type, spec.Selector, spec.Ports, spec.ExternalTrafficPolicy = want.Spec.Type, want.Spec.Selector, want.Spec.Ports, want.Spec.ExternalTrafficPolicy
		return true
	})
}

// Pods returns an owner's, by the names of their workloads and then in the order of their own.
func (m Member) Pods(ctx context.Context, owner labels.Set) (map[string][]*corev1.Pod, error) {
	var list corev1.PodList
	err := m.List(ctx, &list, owner)
	slices.SortFunc(list.Items, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	pods := map[string][]*corev1.Pod{}
	for i := range list.Items {
		part := list.Items[i].Labels[labelPart]
		pods[part] = append(pods[part], &list.Items[i])
	}
	return pods, err
}

// Unable says why the agent can run no store, or returns nil.
func (o *Options) Unable() error {
	switch {
	case o.Disabled:
		return Refusef("this member runs no stores; set storageClusters.enabled in the values of the berth-agent chart")
	case o.Image == "":
		return Refusef("the agent does not know Berth's image; set image in the values of the berth-agent chart")
	default:
		return nil
	}
}
