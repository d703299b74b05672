package hub

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/berth-project/berth/hub/internal/peers"
	"github.com/berth-project/berth/hub/internal/server"
)

// ReplicaOptions make a hub one of several replicas. The zero value is for a hub that runs alone.
type ReplicaOptions struct {
	// Address is the HOST:PORT at which the others reach this one's port.
	Address string
	// NATSAddress is the HOST:PORT at which its embedded NATS server listens for theirs.
	NATSAddress string
	// PodUID, if set, ties its entry in the list of replicas to the pod that is named as LeaseIdentity.
	PodUID types.UID
}

func (o *Options) validateReplicas() error {
	switch _, _, err := net.SplitHostPort(o.Replicas.Address); {
	case o.Replicas.Address == "":
		return nil
	case err != nil:
		return fmt.Errorf("a replica's address must look like 10.0.0.7:8443, not %q", o.Replicas.Address)
	case o.LeaseIdentity == "":
		return errors.New("replicas need leader election")
	case o.NATSURL == "" && o.Replicas.NATSAddress == "":
		return errors.New("a replica needs an address for its NATS server's routes, or an external NATS")
	default:
		return nil
	}
}

// enterRoster returns the routes for an embedded NATS server, and what to call at the end.
func (r *replica) enterRoster(ctx context.Context, direct client.Client) (routes server.Routes, leave func(), _ error) {
	if r.Replicas.Address == "" {
		return routes, func() {}, nil
	}
	r.roster = &peers.Roster{
		Client: direct, Namespace: r.Namespace, PodUID: r.Replicas.PodUID,
		Self: peers.Replica{Name: r.LeaseIdentity, Address: r.Replicas.Address, NATSAddress: r.Replicas.NATSAddress},
	}
	others, err := r.roster.Enter(ctx)
	routes.Address = r.Replicas.NATSAddress
	for _, other := range others {
		if other.NATSAddress != "" {
			routes.Others = append(routes.Others, other.NATSAddress)
		}
	}
	return routes, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if err := r.roster.Leave(ctx); err != nil {
			r.Log.Error(err, "Could not leave the list of replicas")
		}
	}, err
}

// joinMesh has members reached through whichever replica has their tunnel.
func (r *replica) joinMesh(mgr manager.Manager) (err error) {
	if r.dialer = r.tunnels; r.roster == nil {
		return nil
	}
	r.mesh, err = peers.Setup(mgr, peers.Config{
		Roster: r.roster, Lease: leaseName, Seed: r.keys.Derive("replicas"), Pin: r.keys.Authority.Pin(), Members: r.tunnels, Log: r.Log.WithName("replicas"),
	})
	r.dialer = r.mesh
	return err
}
