// Package stores is the hub's side of StorageClusters and StorageGateways: it sends each to its member with its
// secrets, says which buckets a namespace may use, and relays between members' filers.
package stores

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Catalog is every store and gateway of the hub, the oldest first. It is read-only.
type Catalog struct {
	Clusters []berth.StorageCluster
	Gateways []berth.StorageGateway
}

// ReadCatalog lists both kinds.
func ReadCatalog(ctx context.Context, reader client.Reader) (*Catalog, error) {
	var clusters berth.StorageClusterList
	var gateways berth.StorageGatewayList
	if err := cmp.Or(reader.List(ctx, &clusters, client.UnsafeDisableDeepCopy), reader.List(ctx, &gateways, client.UnsafeDisableDeepCopy)); err != nil {
		return nil, fmt.Errorf("listing StorageClusters and StorageGateways: %w", err)
	}
	slices.SortFunc(clusters.Items, func(a, b berth.StorageCluster) int { return byAge(&a.ObjectMeta, &b.ObjectMeta) })
	slices.SortFunc(gateways.Items, func(a, b berth.StorageGateway) int { return byAge(&a.ObjectMeta, &b.ObjectMeta) })
	return &Catalog{clusters.Items, gateways.Items}, nil
}

func byAge(a, b *metav1.ObjectMeta) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// Cluster returns nil if there is none of that name.
func (c *Catalog) Cluster(name berth.StorageClusterName) *berth.StorageCluster {
	if i := slices.IndexFunc(c.Clusters, func(cluster berth.StorageCluster) bool { return cluster.Name == string(name) }); i >= 0 {
		return &c.Clusters[i]
	}
	return nil
}

// Gateway does the same.
func (c *Catalog) Gateway(name string) *berth.StorageGateway {
	if i := slices.IndexFunc(c.Gateways, func(gateway berth.StorageGateway) bool { return gateway.Name == name }); i >= 0 {
		return &c.Gateways[i]
	}
	return nil
}

// The two rules below compare an object with those before it in the catalog, so of two that got past
// admission together the older stands. One that is not in the catalog comes last.

// CheckDevices refuses a second store that claims all of a member's devices.
func (c *Catalog) CheckDevices(name string, spec *berth.StorageClusterSpec) error {
	for i := range c.Clusters {
		other := &c.Clusters[i]
		if other.Name == name || !spec.ClaimsAllDevices() {
			break
		}
		if other.Spec.Member == spec.Member && other.Spec.ClaimsAllDevices() {
			return fmt.Errorf("StorageCluster %q claims all devices of member %s already; list this one's devices", other.Name, spec.Member)
		}
	}
	return nil
}

// CheckLoop refuses a SiteLink between two stores that other links of its bucket join already, in any
// direction: a change would reach one of them twice.
func (c *Catalog) CheckLoop(name string, spec *berth.StorageGatewaySpec) error {
	if spec.SiteLink == nil {
		return nil
	}
	// Joined stores lead to the same one.
	leadsTo := map[berth.StorageClusterName]berth.StorageClusterName{}
	root := func(store berth.StorageClusterName) berth.StorageClusterName {
		for leadsTo[store] != "" {
			store = leadsTo[store]
		}
		return store
	}
	for i := range c.Gateways {
		other := &c.Gateways[i].Spec
		if c.Gateways[i].Name == name {
			break
		}
		if other.SiteLink == nil || other.Bucket != spec.Bucket || root(other.StorageCluster) == root(other.SiteLink.Remote) {
			continue
		}
		if leadsTo[root(other.StorageCluster)] = root(other.SiteLink.Remote); root(spec.StorageCluster) == root(spec.SiteLink.Remote) {
			return fmt.Errorf("it would close a loop: with SiteLink %q, the bucket %q of %s and of %s is linked already; for both ways use one link with direction: Both",
				c.Gateways[i].Name, spec.Bucket, spec.StorageCluster, spec.SiteLink.Remote)
		}
	}
	return nil
}

// dependents names the gateways that serve a store, or link to it.
func (c *Catalog) dependents(store string) (names []string) {
	for i := range c.Gateways {
		if spec := &c.Gateways[i].Spec; string(spec.StorageCluster) == store || spec.SiteLink != nil && string(spec.SiteLink.Remote) == store {
			names = append(names, c.Gateways[i].Name)
		}
	}
	return names
}
