package stores

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/dependency"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

// recountHomes paces a wait that no watch ends.
const recountHomes = 10 * time.Second

func (r *reconciler) reconcileCluster(ctx context.Context, catalog *Catalog, name string) (again time.Duration, err error) {
	key, cluster := link.Key{Kind: link.KindStorageCluster, Name: name}, catalog.Cluster(berth.StorageClusterName(name)).DeepCopy()
	if cluster == nil {
		r.send(key, "", nil)
		return 0, nil
	}
	s, err := r.siteOf(ctx, cluster.Spec.Member, key, member.StorageClusterSecret(name))
	if err != nil {
		return 0, err
	}
	deleting := !cluster.DeletionTimestamp.IsZero()
	var inUse string
	if deleting {
		if inUse = r.usersOf(ctx, catalog, cluster, &s); inUse == "" && s.gone() {
			if err := r.Secrets.remove(ctx, clusterSecret(name)); err != nil {
				return 0, err
			}
			return 0, operator.SetFinalizer(ctx, r.client, cluster, berth.FinalizerStorage, false)
		}
		again = recountHomes
	} else if err := operator.SetFinalizer(ctx, r.client, cluster, berth.FinalizerStorage, true); err != nil {
		return 0, err
	}
	if err := r.Secrets.ensureKey(ctx, name); err != nil {
		return 0, err
	}
	next, order, err := decideCluster(cluster, &s, catalog.CheckDevices(name, &cluster.Spec), inUse)
	if err != nil {
		return 0, err
	}
	if before := cluster.Status; !operator.Same(&before, &next) {
		cluster.Status = next
		if err := r.writeStatus(ctx, cluster, before.StorageCondition, next.StorageCondition); err != nil {
			return 0, err
		}
	}
	r.send(key, s.member, order)
	return again, nil
}

// usersOf says what a deleted store waits for, if anything. Once its member has begun, there is no way back.
func (r *reconciler) usersOf(ctx context.Context, catalog *Catalog, cluster *berth.StorageCluster, s *site) string {
	if factsAt[link.StorageClusterFacts](s).Deleting || s.gone() || s.link == delivery.Connected && s.view.Report == nil {
		return ""
	}
	if names := catalog.dependents(cluster.Name); len(names) > 0 {
		return "Waiting until these StorageGateways are deleted: " + strings.Join(names, ", ")
	}
	if cluster.Name != r.Secrets.SnapshotsIn {
		return ""
	}
	const remedy = "to go on without them, give the hub another store in its chart's values"
	switch homes, err := r.CountHomes(ctx); {
	case err != nil:
		return "It is the hub's snapshot store, which cannot be read, and so may hold homes; " + remedy
	case homes > 0:
		return fmt.Sprintf("Waiting while it holds the snapshots of %d homes, deleted ones included until their retention ends; %s", homes, remedy)
	default:
		return ""
	}
}

// decideCluster returns the next status, and the member's order if there is to be one.
func decideCluster(cluster *berth.StorageCluster, s *site, conflict error, inUse string) (berth.StorageClusterStatus, *link.Item, error) {
	status, remove := *cluster.Status.DeepCopy(), !cluster.DeletionTimestamp.IsZero() && inUse == ""
	spec := member.AssignedStorageClusterSpec{
		StorageClusterSettings: cluster.Spec.StorageClusterSettings, Defaults: s.defaults,
		Erase: remove && cluster.Spec.ReclaimPolicy == corev1.PersistentVolumeReclaimDelete,
	}
	uses := append(dependency.PullSecrets(member.StorageNamespace, s.defaults), secretKey(member.StorageClusterSecret(cluster.Name)))
	item, err := link.NewItem(s.key, 0, uses, spec)
	item.Deleted = remove
	order, before := &item, status.StorageCondition
	var reported berth.StorageCondition
	if facts := factsAt[link.StorageClusterFacts](s); s.describes(order, facts.Generation, facts.Status.StorageProgress) {
		status.StorageClusterSummary, reported = facts.Status.StorageClusterSummary, facts.Status.StorageCondition
	}
	status.StorageCondition = s.condition(order, before, reported)
	if conflict != nil && !remove {
		status.StorageCondition, order = in(berth.StorageError, berth.ReasonConflict, "%v", conflict), nil
	}
	if inUse != "" && s.link != delivery.Awaited {
		status.StorageCondition = in(berth.StorageDeleting, berth.ReasonInUse, "%s", inUse)
	}
	if s.link != delivery.Connected { // who depends on it may not be known yet
		order = nil
	}
	status.ObservedGeneration = cluster.Generation
	setReady(&status.Conditions, &status.StorageCondition, cluster.Generation)
	return status, order, err
}
