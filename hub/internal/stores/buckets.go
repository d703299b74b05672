package stores

import (
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Offer is an S3 gateway through which a namespace may use a bucket.
type Offer struct {
	cluster *berth.StorageCluster
	gateway *berth.StorageGateway
}

// Offers are those of one bucket to one namespace, the oldest gateway first.
type Offers []Offer

// Offers returns an error, for the workspace's owner, if there are none.
func (c *Catalog) Offers(namespace string, name berth.BucketName) (offers Offers, err error) {
	err = fmt.Errorf("no StorageCluster grants the bucket %q to namespace %q; ask an admin to add it to spec.buckets", name, namespace)
	grants := func(cluster *berth.StorageCluster) bool {
		bucket := cluster.Spec.Bucket(name)
		return bucket != nil && slices.ContainsFunc(bucket.Grants, func(grant berth.BucketGrant) bool { return grant.Namespace == namespace })
	}
	for i := range c.Clusters {
		if grants(&c.Clusters[i]) {
			err = fmt.Errorf("StorageCluster %q has no S3 gateway that serves the bucket %q; ask an admin for a StorageGateway", c.Clusters[i].Name, name)
		}
	}
	for i := range c.Gateways {
		gateway := &c.Gateways[i]
		spec, cluster := &gateway.Spec, c.Cluster(gateway.Spec.StorageCluster)
		serves := spec.Protocol == berth.ProtocolS3 && (spec.Bucket == "" || spec.Bucket == name) && ptr.Deref(spec.Instances, 1) > 0
		if serves && gateway.DeletionTimestamp == nil && gateway.Status.Endpoint != "" && cluster != nil && grants(cluster) {
			offers, err = append(offers, Offer{cluster, gateway}), nil
		}
	}
	return offers, err
}

// Members returns those that hold the bucket, sorted, and whether others can reach it too.
func (o Offers) Members() (members []string, everywhere bool) {
	for _, offer := range o {
		members, everywhere = append(members, offer.cluster.Spec.Member), everywhere || offer.gateway.Status.ExternalEndpoint != ""
	}
	slices.Sort(members)
	return slices.Compact(members), everywhere
}

// best returns the offer for a workspace on the member, and its endpoint, which is empty if there is none.
// Within a member, a certificate is unlikely to have the Service's name. Between members, TLS matters.
func (o Offers) best(member string) (Offer, string) {
	for _, want := range []struct{ local, tls bool }{{true, false}, {true, true}, {false, true}, {false, false}} {
		for _, offer := range o {
			endpoint := offer.gateway.Status.ExternalEndpoint
			if want.local {
				endpoint = offer.gateway.Status.Endpoint
			}
			if endpoint != "" && want.local == (offer.cluster.Spec.Member == member) && want.tls == (offer.gateway.Spec.TLS != nil) {
				return offer, endpoint
			}
		}
	}
	return Offer{}, ""
}
