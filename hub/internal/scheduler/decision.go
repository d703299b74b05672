package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Cause is why a member was rejected, in one word.
type Cause string

// The causes of a rejection.
const (
	NotPinned          Cause = "NotPinned"
	NotSelected        Cause = "NotSelected"
	NamespaceNotServed Cause = "NamespaceNotServed"
	KindNotOffered     Cause = "KindNotOffered"
	SizeNotOffered     Cause = "SizeNotOffered"
	ClaimElsewhere     Cause = "ClaimElsewhere"
	BucketElsewhere    Cause = "BucketElsewhere"
	Leaving            Cause = "Leaving"
	NotReady           Cause = "NotReady"
	Cordoned           Cause = "Cordoned"
	Tainted            Cause = "Tainted"
	NamespaceClosed    Cause = "NamespaceClosed"
	NameTaken          Cause = "NameTaken"
	NoStorageClass     Cause = "NoStorageClass"
	HomeOverQuota      Cause = "HomeOverQuota"
	NoNodes            Cause = "NoNodes"
	NodesNotSelected   Cause = "NodesNotSelected"
	VolumeElsewhere    Cause = "VolumeElsewhere"
	NodesTainted       Cause = "NodesTainted"
	NoRoom             Cause = "NoRoom"
	RoomKept           Cause = "RoomKept"
)

// Rejection says why a member cannot take a workspace. The zero Rejection means that it can.
type Rejection struct {
	Cause  Cause
	Detail string
}

// Decision is where a workspace goes, or why it goes nowhere.
type Decision struct {
	// Cluster is empty if it goes nowhere. Otherwise Node or NodePool is set.
	Cluster, Node, NodePool string
	// Reserved is the room that is now held there, and Storage what a new home counts for.
	Reserved corev1.ResourceList
	Storage  int64

	// Queued is true if there is room, but those who wait have yet to be offered it. See [Ledger.Wait].
	Queued bool
	// OverQuota says which quota is in the way, if one is.
	OverQuota string
	// Rejections otherwise has the reason for each member. It is read-only.
	Rejections map[string]Rejection
}

// Explain says why no member fits.
func (d Decision) Explain(policy berth.PlacementPolicy) string {
	if pinned, exists := d.Rejections[policy.Cluster]; policy.Cluster != "" {
		if !exists {
			return fmt.Sprintf("spec.placement.cluster is %q, but there is no such member; pick one from `berth clusters`", policy.Cluster)
		}
		return fmt.Sprintf("Pinned to %s, which cannot take it: %s", policy.Cluster, pinned.Detail)
	}
	if len(d.Rejections) == 0 {
		return "The hub has no member clusters; add one with `berth join`"
	}
	return "No member can take it yet; it starts as soon as one can. " + d.Reasons()
}

// Reasons lists the rejections. Members that were rejected alike are named together.
func (d Decision) Reasons() string {
	members := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(d.Rejections)) {
		detail := d.Rejections[name].Detail
		members[detail] = append(members[detail], name)
	}
	lines := make([]string, 0, len(members))
	for detail, names := range members {
		lines = append(lines, listed(names)+": "+detail)
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

func listed(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
