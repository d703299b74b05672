package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/move"
	"github.com/berth-project/berth/pkg/operator"
)

// maxCopies is how many placements a status can hold.
const maxCopies = 16

// target is a member with room reserved for the workspace, or the reason that there is none.
type target struct {
	placement berth.Placement
	problem   string
	// soon is true if the problem passes by itself.
	soon bool
}

// tiedBy names what, in a workspace's spec, keeps it on its member.
func tiedBy(ws *berth.Workspace) string {
	volumes := ws.Spec.PodTemplate.Volumes
	writable := slices.IndexFunc(volumes.Data, func(v berth.DataVolume) bool { return !v.ReadOnly })
	switch storage := ws.Spec.Storage; {
	case volumes.Home != "":
		return fmt.Sprintf("Its home is claim %q, which Berth does not manage; copy it into a home that can move with `berth adopt %s`", volumes.Home, ws.Name)
	case writable >= 0:
		return fmt.Sprintf("It writes to claim %q, which would stay behind; unmount that first", volumes.Data[writable].PVCName)
	case storage.Async() && !storage.InHubStore():
		return "Its files may not leave their member (spec.storage.snapshots.store)"
	default:
		return ""
	}
}

// immovable says why the workspace cannot leave its member now, if there is a reason.
func (p *plan) immovable(discardFiles bool) string {
	ws := p.workspace
	switch tie := tiedBy(ws); {
	case tie != "":
		return tie
	case p.blocked != nil && !p.lacksRoom():
		return p.blocked.message
	case !ws.Spec.Storage.Persistent() && !ws.Spec.Paused && !discardFiles:
		return fmt.Sprintf("It has no persistent home, so a move loses its files; pause it, or run `berth move %s --discard-files`", ws.Name)
	case p.placement.Arriving && !ws.Spec.Storage.Async():
		return "Its files are still arriving from its last move"
	case p.copiesFromClaim():
		return fmt.Sprintf("Its home is still being copied from claim %q", ws.Spec.Storage.CopyFrom)
	case len(p.others)+1 >= maxCopies:
		return fmt.Sprintf("It has %d copies that wait for their members; bring those back, or run `berth leave MEMBER --abandon`", len(p.others))
	default:
		return ""
	}
}

// findTarget reserves room on the named member, or on the best one if the name is empty.
func (r *reconciler) findTarget(ctx context.Context, p *plan, name string, except ...string) (target, error) {
	if name == p.placement.Cluster {
		return target{problem: "It is on " + name + " already"}, nil
	}
	demand, _, err := r.demand(ctx, p)
	if err != nil {
		problem, err := blockedMessage(err)
		return target{problem: problem}, err
	}
	members, err := r.roster.current(ctx)
	if err != nil {
		return target{}, err
	}
	if storage := p.workspace.Spec.Storage; storage.Persistent() && storage.Size == nil {
		demand.NewHome = storage
	}
	var passing, lasting string
	demand.Only, demand.Except = name, append(slices.Clone(except), p.placement.Cluster)
	for _, awaited := range members.awaited {
		if other := awaited.Name; !slices.Contains(demand.Except, other) && (name == "" || name == other) {
			passing, demand.Except = "Waiting to hear from "+other, append(demand.Except, other)
		}
	}
	for _, other := range p.state().Occupied(p.facts) {
		switch c := p.facts.Copies[other]; {
		case slices.Contains(demand.Except, other), name != "" && other != name:
		case c.Seen != nil && c.Seen.Copy.Stuck:
			lasting, demand.Except = leftBehind(p), append(demand.Except, other)
		case c.Reach == move.Connected:
			passing, demand.Except = "Waiting for "+other+" to put away the copy that it had before", append(demand.Except, other)
		}
	}
	decision := r.choose(p, p.asker(), demand)
	if decision.Cluster != "" {
		p.storage = max(p.storage, decision.Storage)
		return target{placement: placementOf(decision, p.workspace)}, nil
	}
	if decision.Queued || decision.OverQuota != "" || len(decision.Rejections) > 0 {
		p.want(demand, decision)
	}
	switch {
	case decision.Queued:
		return target{problem: "Waiting for its turn", soon: true}, nil
	case passing != "":
		return target{problem: passing, soon: true}, nil
	case decision.OverQuota != "":
		return target{problem: decision.OverQuota}, nil
	case len(decision.Rejections) > 0:
		return target{problem: "No member can take it. " + decision.Reasons()}, nil
	case lasting != "":
		return target{problem: lasting}, nil
	case name != "":
		return target{problem: fmt.Sprintf("There is no member %q; pick one from `berth clusters`", name)}, nil
	default:
		return target{problem: "The hub has no other member"}, nil
	}
}

// blockedMessage separates an expected stop from a failure.
func blockedMessage(err error) (string, error) {
	if blocked, expected := errors.AsType[*blockedError](err); expected {
		return blocked.message, nil
	}
	return "", err
}

// policyOf fingerprints the part of spec.placement that says where a workspace may be.
func policyOf(ws *berth.Workspace) string {
	policy := ws.Spec.Placement
	if policy.Cluster == "" && policy.ClusterSelector == nil {
		return ""
	}
	data, err := json.Marshal(berth.PlacementPolicy{Cluster: policy.Cluster, ClusterSelector: policy.ClusterSelector})
	utilruntime.Must(err) // the value was decoded from JSON
	return operator.Fingerprint(data)
}
