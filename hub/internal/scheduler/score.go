package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Each penalty outweighs all the points, and the penalties below it together.
const (
	loadPoints   = 100
	filesPoints  = 100
	bucketPoints = 100
	imagePoints  = 10

	acceleratorPenalty = -1000
	newNodePenalty     = -2000
	reluctancePenalty  = -4000
)

// Score is why a member suits a workspace, in parts. The highest total wins.
type Score struct {
	// Load is how empty the member is or, when packing, how full.
	Load float64
	// Preference is the weight that the policy gives it. Files, Bucket and Image are for what it has already.
	Preference, Files, Bucket, Image float64
	// Accelerator is for a GPU node that the workspace has no use for, NewNode for one that is yet to be
	// added, and Reluctance for a PreferNoSchedule taint on the member.
	Accelerator, NewNode, Reluctance float64
}

// Total sums the parts.
func (s Score) Total() float64 {
	return s.Load + s.Preference + s.Files + s.Bucket + s.Image + s.Accelerator + s.NewNode + s.Reluctance
}

// memberScore needs no look at nodes. Those can only add penalties, so it is the most that the member can get.
func (n *need) memberScore(cluster *berth.MemberCluster, a *account) (score Score) {
	sums := a.summary()
	score.Load = n.loadScore(sums.free, sums.offered)
	for i, preference := range n.Policy.PreferredClusters {
		if preference.Cluster == cluster.Name || (preference.Selector != nil && n.preferred[i].Matches(labels.Set(cluster.Labels))) {
			score.Preference = max(score.Preference, float64(preference.Weight))
		}
	}
	if slices.Contains(n.FilesOn, cluster.Name) {
		score.Files = filesPoints
	}
	if slices.Contains(n.Bucket.On, cluster.Name) {
		score.Bucket = bucketPoints
	}
	if a.images[n.image] > 0 {
		score.Image = imagePoints
	}
	if n.untolerated(cluster, corev1.TaintEffectPreferNoSchedule) != nil {
		score.Reluctance = reluctancePenalty
	}
	return score
}

// loadScore goes by the scarcest of the resources that the workspace asks for.
func (n *need) loadScore(free, offered amounts) float64 {
	spare := 1.0
	for _, needed := range n.requests {
		if total := offered.of(needed.name); total > 0 {
			spare = min(spare, max(0, float64(free.of(needed.name))/float64(total)))
		}
	}
	if n.Policy.Strategy == berth.StrategyPack {
		return loadPoints * (1 - spare)
	}
	return loadPoints * spare
}

// on adds what the member's best node costs.
func (n *need) on(score Score, candidate *node) Score {
	if candidate.accelerated && !n.accelerated {
		score.Accelerator = acceleratorPenalty
	}
	if candidate.pool != "" {
		score.NewNode = newNodePenalty
	}
	return score
}

// nodeScore orders the nodes of one member, by the room that each would have left.
func (s site) nodeScore(candidate *node, free amounts) float64 {
	spare := 1.0
	for _, needed := range s.requests {
		offered := candidate.allocatable.of(needed.name) + candidate.disks.of(needed.name)
		spare = min(spare, float64(free.of(needed.name)-needed.value)/float64(offered))
	}
	score := Score{Load: loadPoints * spare}
	// An autoscaler fills a node that is coming before it adds another.
	if s.Policy.Strategy == berth.StrategyPack || candidate.pool != "" {
		score.Load = loadPoints - score.Load
	}
	if slices.Contains(candidate.images, s.image) {
		score.Image = imagePoints
	}
	return s.on(score, candidate).Total()
}
