package workspace

import (
	"context"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/hub/internal/stores"
)

// findBucket tells a demand which members hold the workspace's bucket. One that is placed is not held up:
// its member says so if it lacks the bucket's Secret.
func (r *reconciler) findBucket(ctx context.Context, p *plan, demand *scheduler.Demand) error {
	name := p.workspace.Spec.PodTemplate.Bucket
	if name == "" {
		return nil
	}
	catalog, err := stores.ReadCatalog(ctx, r.client)
	if err != nil {
		return err
	}
	offers, err := catalog.Offers(p.workspace.Namespace, name)
	if err != nil && p.placement == nil {
		return waitFor(berth.ReasonBucketNotServed, "Waiting for its bucket: "+err.Error())
	}
	members, everywhere := offers.Members()
	demand.Bucket = scheduler.Bucket{Name: string(name), On: members, OnlyThere: len(members) > 0 && !everywhere}
	return nil
}
