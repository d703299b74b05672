package stack

import (
	"context"
	"errors"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/hub"
)

// NewReplica returns another replica of the hub, with its present options and with ports of its own. The
// API server's webhooks and the members go on dialling the first.
func (s *Stack) NewReplica(name string) (replica *Hub, err error) {
	replica = &Hub{Cluster: s.Hub.Cluster, Options: s.Hub.Options}
	replica.Log = replica.Log.WithName(name)
	if replica.Port, err = s.relay(); err != nil {
		return nil, err
	}
	if replica.Webhook, err = s.relay(); err != nil {
		return nil, err
	}
	return replica, replica.MakeReplica(name)
}

// MakeReplica has the next Start run the hub as one of several.
func (h *Hub) MakeReplica(name string) error {
	routes, err := listen()
	if err != nil {
		return err
	}
	h.Options.LeaseIdentity, h.Options.Replicas = name, hub.ReplicaOptions{Address: h.Port.Addr(), NATSAddress: routes.Addr().String()}
	return routes.Close()
}

// Leader returns the name of the replica that holds the lease.
func (h *Hub) Leader(ctx context.Context) (string, error) {
	var lease coordinationv1.Lease
	if err := h.Client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: "berth-hub"}, &lease); err != nil {
		return "", err
	}
	if lease.Spec.HolderIdentity == nil {
		return "", errors.New("nobody holds the lease")
	}
	return *lease.Spec.HolderIdentity, nil
}
