package dependency

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/hub/internal/wake"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

// IsTemplate reports whether a claim on the hub may be created on a member: it has never been bound,
// and has never existed on one.
func IsTemplate(claim *corev1.PersistentVolumeClaim) bool {
	_, internal := claim.Labels[berth.LabelInternal]
	return !internal && claim.Spec.VolumeName == "" && claim.DeletionTimestamp.IsZero() &&
		claim.Annotations["pv.kubernetes.io/bind-completed"] == "" && claim.Annotations[berth.AnnotationClaimCreated] != "true"
}

// Holders returns the members' copies of a claim. The word of a member that does not serve the
// namespace counts only if the hub has entrusted it with the claim or its workspace.
func Holders(ctx context.Context, c client.Reader, exchange *delivery.Exchange, key link.Key, entrusted ...string) ([]delivery.Copy, error) {
	var holders []delivery.Copy
	for _, held := range exchange.Copies(key) {
		var namespace corev1.Namespace
		var cluster berth.MemberCluster
		err := cmp.Or(
			c.Get(ctx, client.ObjectKey{Name: key.Namespace}, &namespace, client.UnsafeDisableDeepCopy),
			c.Get(ctx, client.ObjectKey{Name: held.Member}, &cluster, client.UnsafeDisableDeepCopy))
		if client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("checking that %s serves %s: %w", held.Member, key, err)
		}
		if slices.Contains(entrusted, held.Member) || (err == nil && scheduler.Permits(berth.PlacementPolicy{}, &namespace, &cluster) == scheduler.Rejection{}) {
			holders = append(holders, held)
		}
	}
	return holders, nil
}

// claimMaker sends a template to the member that the scheduler chose for it, and marks it as created
// once any member reports the claim. It is never sent after that.
type claimMaker struct {
	client   client.Client
	exchange *delivery.Exchange

	mu sync.Mutex
	// offeredTo is the member that each template is being sent to.
	offeredTo map[link.Key]string
}

func setupClaims(mgr manager.Manager, exchange *delivery.Exchange) error {
	return builder.ControllerManagedBy(mgr).
		Named("claim-template").
		For(&corev1.PersistentVolumeClaim{}).
		WatchesRawSource(wake.Source(func(_ context.Context, queue wake.Queue[reconcile.Request]) {
			exchange.Subscribe(link.KindClaim, func(_ string, key link.Key) {
				queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: key.Namespace, Name: key.Name}})
			})
		})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, RateLimiter: operator.RetryLimiter[reconcile.Request]()}).
		Complete(&claimMaker{client: mgr.GetClient(), exchange: exchange, offeredTo: map[link.Key]string{}})
}

func (m *claimMaker) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	key := link.Key{Kind: link.KindClaim, Namespace: req.Namespace, Name: req.Name}
	var claim corev1.PersistentVolumeClaim
	if err := m.client.Get(ctx, req.NamespacedName, &claim); err != nil {
		m.offer(key, "")
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	chosen := claim.Annotations[berth.AnnotationClaimCluster]
	if copies, err := Holders(ctx, m.client, m.exchange, key, chosen); err != nil {
		return reconcile.Result{}, err
	} else if len(copies) > 0 {
		m.offer(key, "")
		return reconcile.Result{}, m.markCreated(ctx, &claim, copies)
	}
	if !IsTemplate(&claim) || !m.exchange.View(chosen, key).Wanted {
		m.offer(key, "")
		return reconcile.Result{}, nil
	}
	var cluster berth.MemberCluster
	if err := m.client.Get(ctx, client.ObjectKey{Name: chosen}, &cluster); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	item, err := link.NewItem(key, 0, nil, templateOf(&claim, cluster.Spec.Defaults))
	if err != nil {
		return reconcile.Result{}, err
	}
	m.offer(key, chosen)
	m.exchange.Put(chosen, item)
	return reconcile.Result{}, nil
}

// offer withdraws the template from any member but the given one.
func (m *claimMaker) offer(key link.Key, member string) {
	m.mu.Lock()
	previous := m.offeredTo[key]
	if m.offeredTo[key] = member; member == "" {
		delete(m.offeredTo, key)
	}
	m.mu.Unlock()
	if previous != "" && previous != member {
		m.exchange.Forget(previous, key)
	}
}

func (m *claimMaker) markCreated(ctx context.Context, claim *corev1.PersistentVolumeClaim, copies []delivery.Copy) error {
	if claim.Annotations[berth.AnnotationClaimCreated] == "true" {
		return nil
	}
	patch := client.MergeFrom(claim.DeepCopy())
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, berth.AnnotationClaimCreated, "true")
	if err := m.client.Patch(ctx, claim, patch); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("recording that %s has the claim: %w", copies[0].Member, err)
	}
	return nil
}

// ClassOn returns a template's class on a member, or "" for that cluster's default. An empty class on
// the template means the member's: that is how it keeps the hub's own provisioner from binding it.
func ClassOn(template *corev1.PersistentVolumeClaim, defaults berth.MemberDefaults) string {
	return cmp.Or(ptr.Deref(template.Spec.StorageClassName, ""), string(defaults.StorageClassName))
}

func templateOf(claim *corev1.PersistentVolumeClaim, defaults berth.MemberDefaults) link.ClaimTemplate {
	spec := claim.Spec
	spec.StorageClassName = nil
	if class := ClassOn(claim, defaults); class != "" {
		spec.StorageClassName = &class
	}
	return link.ClaimTemplate{Labels: claim.Labels, Spec: spec}
}
