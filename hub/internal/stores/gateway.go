package stores

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

func (r *reconciler) reconcileGateway(ctx context.Context, catalog *Catalog, name string) (time.Duration, error) {
	key, gateway := link.Key{Kind: link.KindStorageGateway, Name: name}, catalog.Gateway(name).DeepCopy()
	if gateway == nil {
		r.send(key, "", nil)
		return 0, nil
	}
	to := gateway.Status.Member
	if cluster := catalog.Cluster(gateway.Spec.StorageCluster); cluster != nil {
		to = cluster.Spec.Member
	}
	s, err := r.siteOf(ctx, to, key, member.StorageGatewaySecret(name))
	if err != nil {
		return 0, err
	}
	if !gateway.DeletionTimestamp.IsZero() && s.gone() {
		if err := r.Secrets.remove(ctx, gatewaySecret(name)); err != nil {
			return 0, err
		}
		return 0, operator.SetFinalizer(ctx, r.client, gateway, berth.FinalizerStorage, false)
	}
	if err := r.equip(ctx, gateway); err != nil {
		return 0, err
	}
	next, order, err := decideGateway(gateway, &s, catalog, r.Secrets)
	if err != nil {
		return 0, err
	}
	// The member is recorded before it is sent anything, so that a restarted hub knows where to remove it.
	if before := gateway.Status; !operator.Same(&before, &next) {
		gateway.Status = next
		if err := r.writeStatus(ctx, gateway, before.StorageCondition, next.StorageCondition); err != nil {
			return 0, err
		}
	}
	r.send(key, to, order)
	return 0, nil
}

func (r *reconciler) equip(ctx context.Context, gateway *berth.StorageGateway) error {
	if !gateway.DeletionTimestamp.IsZero() {
		return nil
	}
	if err := operator.SetFinalizer(ctx, r.client, gateway, berth.FinalizerStorage, true); err != nil || !hasAccount(gateway.Spec.Protocol) {
		return err
	}
	return r.Secrets.ensureAccount(ctx, gateway)
}

// decideGateway returns the next status, and the member's order if there is to be one.
func decideGateway(gateway *berth.StorageGateway, s *site, catalog *Catalog, secrets *Secrets) (berth.StorageGatewayStatus, *link.Item, error) {
	status, deleting := *gateway.Status.DeepCopy(), !gateway.DeletionTimestamp.IsZero()
	spec := member.AssignedStorageGatewaySpec{Gateway: gateway.Spec}
	if link := gateway.Spec.SiteLink; link != nil && link.Route == berth.LinkDirect && catalog.Cluster(link.Remote) != nil {
		spec.Remote = catalog.Cluster(link.Remote).Status.LinkAddresses
	}
	// One that runs already, and may no longer, is stopped.
	obstacle := catalog.obstacle(gateway, secrets.SnapshotsIn)
	stopped := obstacle.State == berth.StorageError && status.Member != ""
	if stopped {
		spec.Gateway.Instances = new(int32(0))
	}
	item, err := link.NewItem(s.key, 0, []link.Key{secretKey(member.StorageGatewaySecret(gateway.Name))}, spec)
	if deleting {
		item = link.Item{Key: s.key, Deleted: true}
	}
	order, before := &item, status.StorageCondition
	var reported berth.StorageCondition
	if facts := factsAt[link.StorageGatewayFacts](s); facts.Deleting && deleting || s.describes(order, facts.Generation, facts.Status.StorageProgress) {
		status.StorageGatewaySummary, reported = facts.Status.StorageGatewaySummary, facts.Status.StorageCondition
	}
	status.StorageCondition = s.condition(order, before, reported)
	if obstacle.State != "" && !deleting {
		if status.StorageCondition = obstacle; !stopped {
			order = nil
		}
	}
	if s.link != delivery.Connected {
		order = nil
	}
	if s.link == delivery.Silent {
		status.LagSeconds = nil
	}
	if order != nil {
		status.Member = s.member
	}
	if hasAccount(gateway.Spec.Protocol) {
		status.Credentials = &corev1.SecretReference{Namespace: secrets.Namespace, Name: gatewaySecret(gateway.Name)}
	}
	status.ObservedGeneration = gateway.Generation
	setReady(&status.Conditions, &status.StorageCondition, gateway.Generation)
	return status, order, err
}

// obstacle is why a gateway cannot run, or zero.
func (c *Catalog) obstacle(gateway *berth.StorageGateway, snapshotsIn string) berth.StorageCondition {
	spec := &gateway.Spec
	stores := []berth.StorageClusterName{spec.StorageCluster}
	if spec.SiteLink != nil {
		stores = append(stores, spec.SiteLink.Remote)
	}
	for _, name := range stores {
		switch cluster := c.Cluster(name); {
		case cluster == nil:
			return in(berth.StorageCreating, berth.ReasonAwaitingCluster, "Waiting for StorageCluster %q, which does not exist", name)
		case !cluster.DeletionTimestamp.IsZero() && gateway.Status.Member == "":
			return in(berth.StorageError, berth.ReasonAwaitingCluster, "StorageCluster %q is being deleted; delete this gateway", name)
		case spec.Bucket != "" && cluster.Spec.Bucket(spec.Bucket) == nil:
			return in(berth.StorageError, berth.ReasonInvalidSettings, "StorageCluster %q does not list the bucket %q; add it to spec.buckets there", name, spec.Bucket)
		}
	}
	if spec.SiteLink == nil {
		return berth.StorageCondition{}
	}
	remote := c.Cluster(spec.SiteLink.Remote)
	switch loop, direct := c.CheckLoop(gateway.Name, spec), spec.SiteLink.Route == berth.LinkDirect; {
	case loop != nil:
		return in(berth.StorageError, berth.ReasonConflict, "%v", loop)
	case remote.Name == snapshotsIn && remote.Spec.Member != c.Cluster(spec.StorageCluster).Spec.Member:
		return in(berth.StorageError, berth.ReasonConflict,
			"StorageCluster %q holds the hub's snapshots, so no other member may sign in to it; make the link from there, with the opposite direction", remote.Name)
	case direct && remote.Spec.LinkService == nil:
		return in(berth.StorageError, berth.ReasonInvalidSettings, "A Direct link needs spec.linkService on StorageCluster %q", remote.Name)
	case direct && remote.Status.LinkAddresses.HTTP == "":
		return in(berth.StorageCreating, berth.ReasonAwaitingCluster, "Waiting for the linkService of StorageCluster %q to have an address", remote.Name)
	default:
		return berth.StorageCondition{}
	}
}
