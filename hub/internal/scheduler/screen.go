package scheduler

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Candidate is a member that might take a workspace.
type Candidate struct {
	// Cluster is read-only.
	Cluster   *berth.MemberCluster
	Connected bool

	namespaces labels.Selector
}

// NewCandidate prepares a member for many decisions.
func NewCandidate(cluster *berth.MemberCluster, connected bool) Candidate {
	return Candidate{cluster, connected, compile(cluster.Spec.NamespaceSelector)}
}

// Permits applies the rules of who may hold a workspace at all, whatever the state of the member.
func Permits(policy berth.PlacementPolicy, namespace *corev1.Namespace, cluster *berth.MemberCluster) Rejection {
	n := permissionFor(policy, namespace)
	return n.word(n.permits(NewCandidate(cluster, true)), cluster)
}

// Permitted returns the sorted names of those members that [Permits] does not reject.
func Permitted(policy berth.PlacementPolicy, namespace *corev1.Namespace, clusters []*berth.MemberCluster) (names []string) {
	n := permissionFor(policy, namespace)
	for _, cluster := range clusters {
		if n.permits(NewCandidate(cluster, true)) == "" {
			names = append(names, cluster.Name)
		}
	}
	slices.Sort(names)
	return names
}

func permissionFor(policy berth.PlacementPolicy, namespace *corev1.Namespace) *need {
	return &need{Demand: &Demand{Policy: policy, Namespace: namespace}, ownClusters: compile(policy.ClusterSelector)}
}

// Offered applies the limits that the kind and the size set on members.
func (d *Demand) Offered(cluster *berth.MemberCluster) Rejection {
	n := &need{Demand: d, kindClusters: compile(d.KindClusters), sizeClusters: compile(d.SizeClusters)}
	return n.word(n.offered(cluster), cluster)
}

func (n *need) permits(c Candidate) Cause {
	switch {
	case n.Policy.Cluster != "" && n.Policy.Cluster != c.Cluster.Name:
		return NotPinned
	case !n.ownClusters.Matches(labels.Set(c.Cluster.Labels)):
		return NotSelected
	case !c.namespaces.Matches(labels.Set(n.Namespace.Labels)):
		return NamespaceNotServed
	default:
		return ""
	}
}

func (n *need) offered(cluster *berth.MemberCluster) Cause {
	switch set := labels.Set(cluster.Labels); {
	case !n.kindClusters.Matches(set):
		return KindNotOffered
	case !n.sizeClusters.Matches(set):
		return SizeNotOffered
	default:
		return ""
	}
}

// considers is false for a member that is no part of the question, and so gets no rejection either.
func (n *need) considers(name string) bool {
	return (n.Only == "" || n.Only == name) && !slices.Contains(n.Except, name)
}

// screen applies the rules that look at neither nodes nor volumes. Lasting reasons come before passing ones.
func (n *need) screen(c Candidate, a *account) Cause {
	cluster := c.Cluster
	if n.Stay != nil {
		return ""
	}
	if cause := n.permits(c); cause != "" {
		return cause
	}
	switch cause := n.offered(cluster); {
	case cause != "":
		return cause
	case n.tiedElsewhere(cluster.Name) != nil:
		return ClaimElsewhere
	case n.Bucket.OnlyThere && !slices.Contains(n.Bucket.On, cluster.Name):
		return BucketElsewhere
	case !cluster.DeletionTimestamp.IsZero():
		return Leaving
	case !c.Connected:
		return NotReady
	case cluster.Spec.Unschedulable:
		return Cordoned
	case n.untolerated(cluster, corev1.TaintEffectNoSchedule) != nil:
		return Tainted
	case a.closed.Has(n.Namespace.Name):
		return NamespaceClosed
	case slices.Contains(n.NameTakenOn, cluster.Name):
		return NameTaken
	default:
		return ""
	}
}

// word is apart from screen, since a decision that succeeds shows no reasons.
func (n *need) word(cause Cause, cluster *berth.MemberCluster) Rejection {
	var detail string
	switch cause {
	case NotPinned:
		detail = fmt.Sprintf("spec.placement.cluster is %q", n.Policy.Cluster)
	case NotSelected:
		detail = "its labels do not match spec.placement.clusterSelector"
	case NamespaceNotServed:
		detail = fmt.Sprintf("its namespaceSelector leaves out namespace %q", n.Namespace.Name)
	case KindNotOffered:
		detail = "its labels do not match the kind's scheduling.clusterSelector"
	case SizeNotOffered:
		detail = "its labels do not match the size's clusterSelector"
	case ClaimElsewhere:
		tie := n.tiedElsewhere(cluster.Name)
		detail = fmt.Sprintf("claim %q is on %s", tie.Claim, listed(slices.Sorted(maps.Keys(tie.Members))))
	case BucketElsewhere:
		detail = fmt.Sprintf("bucket %q is on %s, and its S3 gateway has no spec.service for other members", n.Bucket.Name, listed(n.Bucket.On))
	case Leaving:
		detail = "it is leaving the fleet"
	case NotReady:
		detail = "its agent is not connected (see `berth clusters`)"
	case Cordoned:
		detail = "it is cordoned (spec.unschedulable)"
	case Tainted:
		detail = "spec.placement.tolerations does not tolerate its taint " + n.untolerated(cluster, corev1.TaintEffectNoSchedule).ToString()
	case NamespaceClosed:
		detail = fmt.Sprintf("namespace %q there is not Berth's (to allow it, run there: kubectl label namespace %[1]s %s=true)",
			n.Namespace.Name, berth.LabelManaged)
	case NameTaken:
		detail = "it holds another workspace of this name (see the MemberCluster's status.orphans)"
	default:
	}
	return Rejection{cause, detail}
}

func (n *need) tiedElsewhere(member string) *Tie {
	for i := range n.Ties {
		if _, here := n.Ties[i].Members[member]; !here {
			return &n.Ties[i]
		}
	}
	return nil
}

func (n *need) untolerated(cluster *berth.MemberCluster, effect corev1.TaintEffect) *corev1.Taint {
	for _, t := range cluster.Spec.Taints {
		if t.Effect != effect {
			continue
		}
		taint := &corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}
		if !corev1helpers.TolerationsTolerateTaint(logr.Discard(), n.Policy.Tolerations, taint, true) {
			return taint
		}
	}
	return nil
}
