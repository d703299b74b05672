// Package storagecluster runs a member's distributed stores: masters, a volume server on each node and a
// filer, all SeaweedFS. A pass keeps nothing in memory, so any other can finish what it began.
package storagecluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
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
		Named("storage-cluster").
		For(&member.AssignedStorageCluster{}, mcbuilder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(storagepod.ControllerOptions()).
		Complete(options.Reconciler(mgr, reconcile))
}

// pass is one look at one store.
type pass struct {
	storagepod.Member
	blueprint

	record *corev1.ConfigMap
	// nodes are read-only, and in the order of their names.
	nodes []corev1.Node
	seen  sighting
	// usage is by part, for the volume servers that have answered.
	usage map[string]seaweed.Usage

	// summary and fingerprint are what the pass has found so far.
	summary     berth.StorageClusterSummary
	fingerprint string
}

func reconcile(ctx context.Context, m storagepod.Member, name string) (time.Duration, error) {
	store := &member.AssignedStorageCluster{}
	if err := m.Client.Get(ctx, client.ObjectKey{Name: name}, store); err != nil {
		return 0, client.IgnoreNotFound(err)
	}
	var nodes corev1.NodeList
	if err := m.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return 0, fmt.Errorf("listing nodes: %w", err)
	}
	slices.SortFunc(nodes.Items, func(a, b corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	p := &pass{Member: m, blueprint: blueprint{Options: m.Options, store: store}, nodes: nodes.Items, summary: *store.Status.StorageClusterSummary.DeepCopy()}
	deleting, step := !store.DeletionTimestamp.IsZero(), p.converge
	if deleting {
		step = p.dismantle
	}
	wait, err := storagepod.Expected(step(ctx))
	if err != nil {
		return 0, err
	}
	if deleting && wait == nil {
		return 0, client.IgnoreNotFound(operator.SetFinalizer(ctx, m.Client, store, storagepod.Finalizer, false))
	}
	next := member.AssignedStorageClusterStatus{StorageClusterSummary: p.summary}
	next.StorageProgress, next.StorageCondition = storagepod.Conclude(store.Status.StorageProgress, storagepod.Outcome{
		Generation: store.Generation, Fingerprint: p.fingerprint, Wait: wait, Deleting: deleting, TimeoutSeconds: store.Spec.TimeoutSeconds,
		Serving: fmt.Sprintf("Serving from %d nodes", len(p.summary.Nodes)),
	}, time.Now())
	if !operator.Same(&store.Status, &next) {
		store.Status = next
		if err := m.Client.Status().Update(ctx, store); err != nil {
			return 0, client.IgnoreNotFound(fmt.Errorf("writing the status: %w", err))
		}
	}
	return storagepod.NextLook(next.State), nil
}

func (p *pass) converge(ctx context.Context) error {
	settings := &p.store.Spec.StorageClusterSettings
	if err := p.prepare(ctx); err != nil {
		return err
	}
	engine, err := p.Connect(p.key)
	if err != nil {
		return err
	}
	defer engine.CloseIdleConnections()
	if p.seen, err = p.look(ctx); err != nil {
		return err
	}
	before := slices.Clone(p.layout.Servers)
	wished, nodeErr := wishOf(settings, p.nodes, before)
	obstacle := storagepod.Gravest(nodeErr, p.layout.advance(wished, p.measure(ctx, engine)))
	if p.layout.Metadata.Claim == nil && slices.ContainsFunc(p.layout.Keepers, func(k keeper) bool { return k.Node == "" }) {
		return obstacle
	}
	parts := p.parts()
	if err := p.releaseClaims(ctx, before); err != nil {
		return err
	}
	if err := p.save(ctx, parts); err != nil {
		return err
	}
	all := p.seen.beside(parts)
	p.summarize(all)
	if err := storagepod.Gravest(p.labelNodes(ctx, p.layout.Servers), p.deploy(ctx, all), obstacle, p.waitFor(all, wished)); err != nil {
		return err
	}
	p.summary.Image = p.image()
	return p.makeBuckets(ctx, engine, all[len(all)-1].pod)
}

// prepare reads the key and the layout.
func (p *pass) prepare(ctx context.Context) error {
	if err := p.Member.Unable(); err != nil {
		return err
	}
	if p.image() == "" {
		return storagepod.Refusef("there is no image with SeaweedFS; set spec.image, or storageClusters.image in the values of the berth-agent chart")
	}
	if err := operator.SetFinalizer(ctx, p.Client, p.store, storagepod.Finalizer, true); err != nil {
		return err
	}
	secret, err := p.Secret(ctx, member.StorageClusterSecret(p.store.Name))
	if secret == nil {
		return cmp.Or(err, storagepod.Waitf(berth.ReasonDelivering, "waiting for the store's key from the hub"))
	}
	if p.key, err = storagekey.Parse(secret[storagekey.EntryKey]); err != nil {
		return storagepod.Refusef("%v", err)
	}
	p.snapshots = secret[storagekey.EntrySnapshots]
	if err := p.load(ctx); err != nil {
		return err
	}
	return p.layout.check(&p.store.Spec.StorageClusterSettings)
}

// waitFor returns the first thing that keeps the store from being as wished.
func (p *pass) waitFor(all []standing, wished wish) error {
	var waits []error
	for _, s := range all {
		switch {
		case s.current():
		case s.Node != "" && !p.hasNode(s.Node):
			waits = append(waits, storagepod.Refusef("node %s is gone, with its share of the data; bring it back, or add it to spec.lostNodes", s.Node))
		case !s.settled():
			waits = append(waits, storagepod.Trouble(s.Name, s.pod))
		}
	}
	for _, k := range p.layout.Keepers {
		if k.MovingTo != "" {
			waits = append(waits, storagepod.Waitf(berth.ReasonMovingData, "moving the state of %s from node %s to %s", k.Name, k.Node, k.MovingTo))
		}
	}
	for _, s := range p.layout.Servers {
		if _, stays := wished.nodes[s.Node]; !stays {
			waits = append(waits, storagepod.Waitf(berth.ReasonMovingData,
				"moving the data off node %s; if that stalls, the others lack room, or see the log of %s on the member; if it never served, add it to spec.lostNodes", s.Node, p.nameOf(s.name())))
		}
	}
	if slices.ContainsFunc(all, func(s standing) bool { return !s.current() }) {
		waits = append(waits, storagepod.Waitf(berth.ReasonStarting, "restarting one server at a time"))
	}
	return storagepod.Gravest(waits...)
}

func (p *pass) makeBuckets(ctx context.Context, engine seaweed.Client, filer *corev1.Pod) error {
	for _, bucket := range p.store.Spec.Buckets {
		if err := engine.EnsureBucket(ctx, storagepod.Address(filer.Status.PodIP, seaweed.FilerPort), string(bucket.Name)); err != nil {
			return storagepod.Waitf(berth.ReasonStarting, "the agent cannot have pod %s/%s make the bucket %q", filer.Namespace, filer.Name, bucket.Name)
		}
	}
	return nil
}
