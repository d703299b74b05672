// Package storagegateway runs the gateways of a member's stores. One reconciler serves all protocols, each
// of which has a small renderer.
package storagegateway

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	mcbuilder "sigs.k8s.io/multicluster-runtime/pkg/builder"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/agent/internal/storagepod"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
	"github.com/berth-project/berth/pkg/storagekey"
)

// Setup adds the reconciler to a manager.
func Setup(mgr mcmanager.Manager, options *storagepod.Options) error {
	return mcbuilder.ControllerManagedBy(mgr).
		Named("storage-gateway").
		For(&member.AssignedStorageGateway{}, mcbuilder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(storagepod.ControllerOptions()).
		Complete(options.Reconciler(mgr, reconcile))
}

// pass is one look at one gateway.
type pass struct {
	storagepod.Member
	subject

	// summary and fingerprint are what the pass has found so far.
	summary     berth.StorageGatewaySummary
	fingerprint string
}

func reconcile(ctx context.Context, m storagepod.Member, name string) (time.Duration, error) {
	gateway := &member.AssignedStorageGateway{}
	if err := m.Client.Get(ctx, client.ObjectKey{Name: name}, gateway); err != nil {
		return 0, client.IgnoreNotFound(err)
	}
	p := &pass{Member: m, subject: subject{gateway, &member.AssignedStorageCluster{}, m.Hub}, summary: *gateway.Status.StorageGatewaySummary.DeepCopy()}
	deleting, step := !gateway.DeletionTimestamp.IsZero(), p.converge
	if deleting {
		step = p.dismantle
	}
	wait, err := storagepod.Expected(step(ctx))
	if err != nil {
		return 0, err
	}
	if deleting && wait == nil {
		return 0, client.IgnoreNotFound(operator.SetFinalizer(ctx, m.Client, gateway, storagepod.Finalizer, false))
	}
	next := member.AssignedStorageGatewayStatus{StorageGatewaySummary: p.summary}
	next.StorageProgress, next.StorageCondition = storagepod.Conclude(gateway.Status.StorageProgress, storagepod.Outcome{
		Generation: gateway.Generation, Fingerprint: p.fingerprint, Wait: wait, Deleting: deleting, TimeoutSeconds: p.store.Spec.TimeoutSeconds,
		Serving: fmt.Sprintf("Serving with %d instances", p.summary.ReadyInstances),
	}, time.Now())
	if !operator.Same(&gateway.Status, &next) {
		gateway.Status = next
		if err := m.Client.Status().Update(ctx, gateway); err != nil {
			return 0, client.IgnoreNotFound(fmt.Errorf("writing the status: %w", err))
		}
	}
	return storagepod.NextLook(next.State), nil
}

func (p *pass) converge(ctx context.Context) error {
	spec := p.spec()
	served, known := protocols[spec.Protocol]
	if !known {
		return storagepod.Refusef("the member's agent does not know the protocol %s; upgrade it", spec.Protocol)
	}
	key, secrets, err := p.prepare(ctx)
	if err != nil {
		return err
	}
	pod, instances := p.pod(served), ptr.Deref(spec.Instances, 1)
	pod.Annotations = map[string]string{storagepod.AnnotationKey: key.Fingerprint(), storagepod.AnnotationSecrets: storagepod.Fingerprint(secrets)}
	template := p.Template(pod)
	p.fingerprint = fmt.Sprint(storagepod.HashOf(&template.ObjectMeta), "*", instances)
	if served.stateless {
		// Clients find out a moment late that a pod is stopping.
		template.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 2}}}
		err = p.ApplyDeployment(ctx, storagepod.Deployment(pod, template, instances))
	} else {
		err = p.ApplyStatefulSet(ctx, storagepod.StatefulSet(pod, template, instances))
	}
	if err != nil {
		return err
	}
	found, err := p.Pods(ctx, pod.Owner)
	if err != nil {
		return err
	}
	serving := slices.DeleteFunc(slices.Clone(found[pod.Name]), func(each *corev1.Pod) bool { return !storagepod.Serves(each) })
	p.summary.ReadyInstances = int32(len(serving))
	if err := cmp.Or(p.expose(ctx, served, pod, cmp.Or(serving...)), awaitPods(pod.Name, found[pod.Name], &template, instances)); err != nil || spec.SiteLink == nil {
		return err
	}
	return p.readLag(ctx, key, cmp.Or(serving...), pod.Config.Port)
}

// prepare waits for the store, and returns its key and the other secrets that the pod reads.
func (p *pass) prepare(ctx context.Context) (key storagekey.Key, secrets map[string][]byte, err error) {
	if err := p.Unable(); err != nil {
		return "", nil, err
	}
	if err := operator.SetFinalizer(ctx, p.Client, p.gateway, storagepod.Finalizer, true); err != nil {
		return "", nil, err
	}
	store := string(p.spec().StorageCluster)
	if err := p.Client.Get(ctx, client.ObjectKey{Name: store}, p.store); err != nil || p.store.Status.Image == "" {
		return "", nil, cmp.Or(client.IgnoreNotFound(err), storagepod.Waitf(berth.ReasonAwaitingCluster, "waiting for StorageCluster %q to be Created", store))
	}
	ofStore, storeErr := p.Secret(ctx, member.StorageClusterSecret(store))
	secrets, err = p.Secret(ctx, member.StorageGatewaySecret(p.gateway.Name))
	if ofStore == nil || secrets == nil || p.spec().TLS != nil && secrets[corev1.TLSCertKey] == nil {
		return "", nil, cmp.Or(storeErr, err, storagepod.Waitf(berth.ReasonDelivering, "waiting for the gateway's Secret from the hub"))
	}
	if key, err = storagekey.Parse(ofStore[storagekey.EntryKey]); err != nil {
		return "", nil, storagepod.Refusef("%v", err)
	}
	if !p.relayed() {
		return key, secrets, nil
	}
	route := map[string][]byte{seaweed.RouteCAs: p.Hub.ExtraCAs, seaweed.RouteProxy: nil}
	if p.Hub.Proxy != nil {
		route[seaweed.RouteProxy] = []byte(p.Hub.Proxy.String())
	}
	maps.DeleteFunc(route, func(_ string, value []byte) bool { return len(value) == 0 })
	want := &corev1.Secret{ObjectMeta: storagepod.Meta(routeSecret(p.gateway.Name), owner(p.gateway.Name)), Data: route}
	_, err = storagepod.Apply(ctx, p.Member, want, func(got *corev1.Secret) bool {
		differs := !operator.Same(got.Data, route)
		got.Data = route
		return differs
	})
	maps.Copy(secrets, route)
	return key, secrets, err
}

// expose keeps the Service and the endpoints. One of the serving pods, if there is any, names a node to use.
func (p *pass) expose(ctx context.Context, served protocol, pod *storagepod.Spec, serving *corev1.Pod) error {
	if served.endpoint == nil {
		return nil
	}
	spec := p.spec()
	want := storagepod.Service(pod.Name, pod, pod.Ports, spec.Service)
	if spec.NFS != nil && want.Spec.Type != corev1.ServiceTypeClusterIP {
		want.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal // or a client would have a node's address
	}
	service, err := p.ApplyService(ctx, want)
	if err != nil {
		return err
	}
	endpoint := func(address string) string {
		if address == "" {
			return ""
		}
		return new(served.endpoint(p.subject, address)).String()
	}
	p.summary.Endpoint = endpoint(storagepod.InternalAddress(service, 0))
	if serving != nil || spec.Service == nil {
		p.summary.ExternalEndpoint = endpoint(storagepod.ExternalAddress(service, 0, spec.Service, cmp.Or(serving, &corev1.Pod{}).Status.HostIP))
	}
	return nil
}

// awaitPods also waits for old pods to end, since until then they honour old passwords and grants.
func awaitPods(workload string, pods []*corev1.Pod, template *corev1.PodTemplateSpec, instances int32) error {
	var waits []error
	var current int32
	var leaving error
	for _, pod := range pods {
		switch {
		case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded: // it was evicted, and has been replaced
		case storagepod.HashOf(&pod.ObjectMeta) != storagepod.HashOf(&template.ObjectMeta):
			leaving = storagepod.Waitf(berth.ReasonStarting, "waiting for pod %s/%s to be replaced", pod.Namespace, pod.Name)
		case pod.DeletionTimestamp != nil:
		case storagepod.Serves(pod):
			current++
		default:
			waits = append(waits, storagepod.Trouble(workload, pod))
		}
	}
	if waits = append(waits, leaving); current < instances {
		waits = append(waits, storagepod.Trouble(workload, nil))
	} else if current > instances {
		waits = append(waits, storagepod.Waitf(berth.ReasonStarting, "waiting for pods of %s to stop", workload))
	}
	return storagepod.Gravest(waits...)
}

func (p *pass) readLag(ctx context.Context, key storagekey.Key, pod *corev1.Pod, port int) error {
	if p.summary.LagSeconds = nil; pod == nil {
		return nil
	}
	engine, err := p.Connect(key)
	if err != nil {
		return err
	}
	defer engine.CloseIdleConnections()
	status, err := engine.LinkStatus(ctx, storagepod.Address(pod.Status.PodIP, port))
	if status.Lag != nil {
		p.summary.LagSeconds = new(roughSeconds(*status.Lag))
	}
	switch {
	case err != nil:
		return storagepod.Waitf(berth.ReasonStarting, "pod %s/%s does not answer the agent on port %d", pod.Namespace, pod.Name, port)
	case status.Problem != "":
		return storagepod.Waitf(berth.ReasonStarting, "%s", status.Problem)
	case status.Lag == nil:
		return storagepod.Waitf(berth.ReasonStarting, "starting the first copy")
	default:
		return nil
	}
}

// roughSeconds changes less often the larger the lag is, and not at all for a link that keeps up.
func roughSeconds(lag time.Duration) int64 {
	step := 10 * time.Second
	for _, larger := range []time.Duration{time.Minute, 10 * time.Minute, time.Hour} {
		if lag >= 2*larger {
			step = larger
		}
	}
	return int64(lag.Truncate(step).Seconds())
}

// dismantle returns nil once the gateway's pods have ended, and with them its use of the store.
func (p *pass) dismantle(ctx context.Context) error {
	if p.Disabled {
		return nil
	}
	meta := storagepod.Meta(member.StorageGatewaySecret(p.gateway.Name), nil)
	for _, object := range []client.Object{
		&appsv1.Deployment{ObjectMeta: meta}, &appsv1.StatefulSet{ObjectMeta: meta}, &corev1.Service{ObjectMeta: meta},
		&corev1.Secret{ObjectMeta: storagepod.Meta(routeSecret(p.gateway.Name), nil)},
	} {
		err := p.Live.Get(ctx, client.ObjectKeyFromObject(object), object)
		if err == nil {
			err = p.Delete(ctx, object)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	pods, err := p.Pods(ctx, owner(p.gateway.Name))
	if pod := cmp.Or(pods[meta.Name]...); pod != nil {
		return storagepod.Waitf(berth.ReasonDeleting, "waiting for pod %s/%s to stop", pod.Namespace, pod.Name)
	}
	return err
}
