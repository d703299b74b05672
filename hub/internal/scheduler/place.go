package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Candidate is a member that might take a workspace.
type Candidate struct {
	Cluster   *berth.MemberCluster
	Connected bool
}

// Cause is why a member was rejected, in one word.
type Cause string

// The causes of a rejection.
const (
	NotPinned          Cause = "NotPinned"
	NotSelected        Cause = "NotSelected"
	NamespaceNotServed Cause = "NamespaceNotServed"
	ClaimElsewhere     Cause = "ClaimElsewhere"
	Leaving            Cause = "Leaving"
	NotReady           Cause = "NotReady"
	Cordoned           Cause = "Cordoned"
	Tainted            Cause = "Tainted"
	NamespaceClosed    Cause = "NamespaceClosed"
	NameTaken          Cause = "NameTaken"
	NoNodes            Cause = "NoNodes"
	NodesNotSelected   Cause = "NodesNotSelected"
	VolumeElsewhere    Cause = "VolumeElsewhere"
	NodesTainted       Cause = "NodesTainted"
	NoRoom             Cause = "NoRoom"
)

// Rejection says why a member cannot take a workspace. The zero Rejection means that it can.
type Rejection struct {
	Cause  Cause
	Detail string
}

// Decision is where a workspace goes, or why it goes nowhere.
type Decision struct {
	// Cluster and Node are empty if no member fits.
	Cluster, Node string
	// Reserved is the room that is now held there.
	Reserved corev1.ResourceList
	// Rejections has the reason for each member that does not fit.
	Rejections map[string]Rejection
}

// place spreads: of the members that fit, it picks the least loaded.
func place(demand *Demand, candidates []Candidate, accountOf func(string) *account) Decision {
	n, decision := newNeed(demand), Decision{Rejections: map[string]Rejection{}}
	var bestLoad float64
	for _, candidate := range candidates {
		name := candidate.Cluster.Name
		var found fit
		rejection := screen(demand, candidate, accountOf(name))
		if rejection == (Rejection{}) {
			found, rejection = fitNodes(n, name, accountOf(name))
		}
		if rejection != (Rejection{}) {
			decision.Rejections[name] = rejection
			continue
		}
		if untolerated(demand, candidate.Cluster, corev1.TaintEffectPreferNoSchedule) != "" {
			found.load += 2 // more than any member without such a taint
		}
		if decision.Cluster == "" || cmp.Or(cmp.Compare(found.load, bestLoad), cmp.Compare(name, decision.Cluster)) < 0 {
			decision.Cluster, decision.Node, bestLoad = name, found.node, found.load
		}
	}
	return decision
}

// Permits applies the rules of who may hold a workspace at all, whatever the state of the member.
func Permits(policy berth.PlacementPolicy, namespace *corev1.Namespace, cluster *berth.MemberCluster) Rejection {
	switch {
	case policy.Cluster != "" && policy.Cluster != cluster.Name:
		return Rejection{NotPinned, fmt.Sprintf("spec.placement.cluster is %q", policy.Cluster)}
	case !selects(policy.ClusterSelector, cluster.Labels):
		return Rejection{NotSelected, "its labels do not match spec.placement.clusterSelector"}
	case !selects(cluster.Spec.NamespaceSelector, namespace.Labels):
		return Rejection{NamespaceNotServed, fmt.Sprintf("its namespaceSelector leaves out namespace %q", namespace.Name)}
	default:
		return Rejection{}
	}
}

// screen applies the rules that do not look at nodes. Lasting reasons come before passing ones.
func screen(demand *Demand, candidate Candidate, a *account) Rejection {
	cluster, namespace := candidate.Cluster, demand.Namespace.Name
	if rejection := Permits(demand.Policy, demand.Namespace, cluster); rejection != (Rejection{}) {
		return rejection
	}
	for _, tie := range demand.Ties {
		if _, here := tie.Members[cluster.Name]; !here {
			return Rejection{ClaimElsewhere, fmt.Sprintf("claim %q is on %s", tie.Claim, listed(slices.Sorted(maps.Keys(tie.Members))))}
		}
	}
	for _, volume := range demand.Volumes[cluster.Name] {
		if volume.Missing {
			return Rejection{ClaimElsewhere, fmt.Sprintf("it has no claim %q to hold Common homes in namespace %q", volume.Claim, namespace)}
		}
	}
	taint := untolerated(demand, cluster, corev1.TaintEffectNoSchedule)
	switch {
	case !cluster.DeletionTimestamp.IsZero():
		return Rejection{Leaving, "it is leaving the fleet"}
	case !candidate.Connected:
		return Rejection{NotReady, "its agent is not connected (see `berth clusters`)"}
	case cluster.Spec.Unschedulable:
		return Rejection{Cordoned, "it is cordoned (spec.unschedulable)"}
	case taint != "":
		return Rejection{Tainted, "spec.placement.tolerations does not tolerate its taint " + taint}
	case a.closed.Has(namespace):
		return Rejection{NamespaceClosed, fmt.Sprintf("namespace %q there is not Berth's (to allow it, run there: kubectl label namespace %[1]s %s=true)",
			namespace, berth.LabelManaged)}
	case slices.Contains(demand.NameTakenOn, cluster.Name):
		return Rejection{NameTaken, "it holds another workspace of this name (see the MemberCluster's status.orphans)"}
	default:
		return Rejection{}
	}
}

// selects is true without a selector, and false with a malformed one.
func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	if selector == nil {
		return true
	}
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && compiled.Matches(set)
}

func untolerated(demand *Demand, cluster *berth.MemberCluster, effect corev1.TaintEffect) string {
	for _, t := range cluster.Spec.Taints {
		taint := corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}
		if t.Effect == effect && !corev1helpers.TolerationsTolerateTaint(logr.Discard(), demand.Policy.Tolerations, &taint, true) {
			return taint.ToString()
		}
	}
	return ""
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
