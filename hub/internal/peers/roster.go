// Package peers joins a hub's replicas. Each keeps a tunnel to every other, as a member does, through which
// they reach each other's members and pass the leader what only it can answer. NATS plays no part in that.
package peers

import (
	"context"
	"errors"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// A replica is listed in a Lease of its own. That is never renewed: its tunnel shows whether it lives, and
// it goes with its pod.
const (
	entryPrefix       = "berth-hub-replica-"
	labelReplica      = "berth.dev/hub-replica"
	annotationAddress = "berth.dev/address"
	annotationNATS    = "berth.dev/nats-address"
)

// Replica is one of a hub's processes.
type Replica struct {
	// Name is its identity in the election.
	Name string
	// Address is the HOST:PORT of its port, and NATSAddress that of its NATS server's routes, if it has one.
	Address, NATSAddress string
}

// Roster is the list of replicas in the hub's namespace. Its client has no cache.
type Roster struct {
	Client    client.Client
	Namespace string
	Self      Replica
	// PodUID, if set, is that of the pod that has the replica's name.
	PodUID types.UID
}

func (r *Roster) entry() *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: entryPrefix + r.Self.Name}}
}

// Enter lists this replica, and then returns the others. Of any two, the later therefore knows the earlier.
func (r *Roster) Enter(ctx context.Context) ([]Replica, error) {
	entry := r.entry()
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, entry, func() error {
		entry.Labels = map[string]string{labelReplica: "true"}
		entry.Annotations = map[string]string{annotationAddress: r.Self.Address, annotationNATS: r.Self.NATSAddress}
		entry.Spec.HolderIdentity = &r.Self.Name
		if r.PodUID != "" {
			entry.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: r.Self.Name, UID: r.PodUID}}
		}
		return nil
	})
	others, listErr := r.others(ctx, r.Client)
	if err := errors.Join(err, listErr); err != nil {
		return nil, fmt.Errorf("joining the hub's replicas: %w", err)
	}
	return others, nil
}

// Leave takes this replica off the list.
func (r *Roster) Leave(ctx context.Context) error {
	return client.IgnoreNotFound(r.Client.Delete(ctx, r.entry()))
}

func (r *Roster) others(ctx context.Context, c client.Reader) (others []Replica, _ error) {
	var entries coordinationv1.LeaseList
	if err := c.List(ctx, &entries, client.InNamespace(r.Namespace), client.HasLabels{labelReplica}); err != nil {
		return nil, err
	}
	for i := range entries.Items {
		entry := &entries.Items[i]
		if name := entry.Spec.HolderIdentity; name != nil && *name != r.Self.Name {
			others = append(others, Replica{*name, entry.Annotations[annotationAddress], entry.Annotations[annotationNATS]})
		}
	}
	return others, nil
}
