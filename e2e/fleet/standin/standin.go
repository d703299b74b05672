// Package standin supplies small imitations of the parts of Kubernetes that envtest lacks.
//
// Each does the least that lets a controller under test see what it would see on a real cluster.
// They are driven by watches, write nothing at rest, and keep up with thousands of pods.
package standin

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

// UserAgent marks the stand-ins' requests, so that a test that counts requests can leave them out.
const UserAgent = "fleet-standin"

const (
	// workers is how many requests one stand-in has in flight at most.
	workers = 4
	// pollInterval paces a wait that no watch can end.
	pollInterval = 100 * time.Millisecond
)

// StandIn is one of [StatefulSets], [Scheduler], [Kubelet], [InstantPods], [Volumes], [GarbageCollector] and [Namespaces].
type StandIn interface {
	install(ctx context.Context, r *runner) error
}

// All returns every stand-in but [InstantPods], with kubelet as the [Kubelet].
func All(kubelet Kubelet) []StandIn {
	return []StandIn{StatefulSets{}, Scheduler{}, kubelet, Volumes{}, GarbageCollector{}, Namespaces{}}
}

// Start runs stand-ins against one cluster until ctx ends or stop is called; stop waits for them to
// end. config must be an administrator's. Unexpected errors go to the context's logger and are retried.
func Start(ctx context.Context, config *rest.Config, standIns ...StandIn) (stop func(), err error) {
	r, err := newRunner(config)
	if err != nil {
		return nil, fmt.Errorf("start stand-ins: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	stop = func() {
		cancel()
		r.informers.Shutdown()
		r.running.Wait()
	}
	if err := r.start(ctx, standIns); err != nil {
		stop()
		return nil, fmt.Errorf("start stand-ins: %w", err)
	}
	return stop, nil
}

// runner holds what the stand-ins of one cluster share.
type runner struct {
	client    kubernetes.Interface
	metadata  metadata.Interface
	informers informers.SharedInformerFactory
	// bindsVolumes is set when Volumes runs, so that the scheduler may wait for claims.
	bindsVolumes bool
	handlers     []cache.InformerSynced
	synced       chan struct{} // closed when workers may begin
	running      sync.WaitGroup
}

func newRunner(config *rest.Config) (*runner, error) {
	config = tuned(config)
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	meta, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &runner{
		client:    client,
		metadata:  meta,
		informers: informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(dropManagedFields)),
		synced:    make(chan struct{}),
	}, nil
}

func tuned(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	config.UserAgent = UserAgent
	config.ContentType = runtime.ContentTypeProtobuf
	config.WarningHandlerWithContext = rest.NoWarnings{}
	return config
}

func dropManagedFields(obj any) (any, error) {
	if o, ok := obj.(metav1.Object); ok {
		o.SetManagedFields(nil)
	}
	return obj, nil
}

func (r *runner) start(ctx context.Context, standIns []StandIn) error {
	// Informers would retry an unreachable server for ever.
	if _, err := r.client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return err
	}
	r.bindsVolumes = slices.Contains(standIns, StandIn(Volumes{}))
	for _, s := range standIns {
		if err := s.install(ctx, r); err != nil {
			return fmt.Errorf("%T: %w", s, err)
		}
	}
	r.informers.Start(ctx.Done())
	for _, synced := range r.informers.WaitForCacheSync(ctx.Done()) {
		if !synced {
			return ctx.Err()
		}
	}
	if !cache.WaitForCacheSync(ctx.Done(), r.handlers...) {
		return ctx.Err()
	}
	close(r.synced)
	return nil
}

// watch calls handle with each object that is added, changed or removed.
func watch[T any](r *runner, informer cache.SharedIndexInformer, handle func(obj T, gone bool)) error {
	registration, err := informer.AddEventHandler(handler(handle))
	if err != nil {
		return err
	}
	r.handlers = append(r.handlers, registration.HasSynced)
	return nil
}

func handler[T any](handle func(obj T, gone bool)) cache.ResourceEventHandler {
	call := func(obj any, gone bool) {
		if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = tombstone.Obj
		}
		if typed, ok := obj.(T); ok {
			handle(typed, gone)
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { call(obj, false) },
		DeleteFunc: func(obj any) { call(obj, true) },
		UpdateFunc: func(old, obj any) {
			// After a broken watch, a deletion and a creation under one name arrive as an update.
			before, _ := old.(metav1.Object)
			if after, ok := obj.(metav1.Object); ok && before != nil && before.GetUID() != after.GetUID() {
				call(old, true)
			}
			call(obj, false)
		},
	}
}

type queue[K comparable] = workqueue.TypedRateLimitingInterface[K]

// serve returns a queue whose keys n workers pass to reconcile, again after an error.
func serve[K comparable](ctx context.Context, r *runner, n int, reconcile func(context.Context, K) error) queue[K] {
	q := workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[K](10*time.Millisecond, 2*time.Second))
	context.AfterFunc(ctx, q.ShutDown)
	for range n {
		r.running.Go(func() {
			select {
			case <-r.synced:
				for serveNext(ctx, q, reconcile) {
				}
			case <-ctx.Done():
			}
		})
	}
	return q
}

func serveNext[K comparable](ctx context.Context, q queue[K], reconcile func(context.Context, K) error) bool {
	key, shutdown := q.Get()
	if shutdown {
		return false
	}
	defer q.Done(key)
	switch err := reconcile(ctx, key); {
	case ctx.Err() != nil:
		return false
	case err == nil, apierrors.IsNotFound(err):
		q.Forget(key)
	default:
		if !apierrors.IsConflict(err) && q.NumRequeues(key) == 0 {
			klog.FromContext(ctx).Error(err, "A stand-in failed and will retry", "object", key)
		}
		q.AddRateLimited(key)
	}
	return true
}

// exactly makes a deletion miss a newer object of the same name.
func exactly(obj metav1.Object) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(obj.GetUID()))}
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// indexed returns the cached objects that an index files under key.
func indexed[T any](informer cache.SharedIndexInformer, index, key string) ([]T, error) {
	found, err := informer.GetIndexer().ByIndex(index, key)
	if err != nil {
		return nil, err
	}
	objects := make([]T, 0, len(found))
	for _, obj := range found {
		if typed, ok := obj.(T); ok {
			objects = append(objects, typed)
		}
	}
	return objects, nil
}

func addIndex[T any](informer cache.SharedIndexInformer, index string, keys func(T) []string) error {
	return informer.AddIndexers(cache.Indexers{index: func(obj any) ([]string, error) {
		if typed, ok := obj.(T); ok {
			return keys(typed), nil
		}
		return nil, nil
	}})
}
