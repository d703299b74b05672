package standin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// amounts are resources in thousandths of their unit.
type amounts map[corev1.ResourceName]int64

func requestsOf(pod *corev1.Pod) amounts {
	requests := amounts{corev1.ResourcePods: 1000}
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		requests[name] = quantity.MilliValue()
	}
	return requests
}

// pickNode returns the node that the pod prefers, and among equals the one with the fewest pods. If
// none fits, it returns why, in kube-scheduler's words. volumes says why the pod's claims rule a node out.
func pickNode(pod *corev1.Pod, nodes []*corev1.Node, used map[string]amounts, volumes func(*corev1.Node) string) (best *corev1.Node, why string) {
	if len(nodes) == 0 {
		return nil, "no nodes available to schedule pods"
	}
	requests, required, score := requestsOf(pod), nodeaffinity.GetRequiredNodeAffinity(pod), preference(pod)
	rejections := map[string]int{}
	for _, node := range nodes {
		reasons := rejectNode(pod, required, requests, node, used[node.Name])
		if len(reasons) == 0 {
			if reason := volumes(node); reason != "" {
				reasons = []string{reason}
			}
		}
		for _, reason := range reasons {
			rejections[reason]++
		}
		if len(reasons) == 0 && (best == nil || cmp.Or(
			cmp.Compare(score(best), score(node)),
			cmp.Compare(used[node.Name][corev1.ResourcePods], used[best.Name][corev1.ResourcePods]),
			cmp.Compare(node.Name, best.Name)) < 0) {
			best = node
		}
	}
	if best != nil {
		return best, ""
	}
	counts := make([]string, 0, len(rejections))
	for reason, n := range rejections {
		counts = append(counts, fmt.Sprintf("%d %s", n, reason))
	}
	slices.Sort(counts)
	return nil, fmt.Sprintf("0/%d nodes are available: %s.", len(nodes), strings.Join(counts, ", "))
}

func rejectNode(pod *corev1.Pod, required nodeaffinity.RequiredNodeAffinity, requests amounts, node *corev1.Node, used amounts) []string {
	log := klog.Background()
	cordon := &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	if node.Spec.Unschedulable && !schedulinghelper.TolerationsTolerateTaint(log, pod.Spec.Tolerations, cordon, false) {
		return []string{"node(s) were unschedulable"}
	}
	binding := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	if taint, found := schedulinghelper.FindMatchingUntoleratedTaint(log, node.Spec.Taints, pod.Spec.Tolerations, binding, false); found {
		return []string{fmt.Sprintf("node(s) had untolerated taint {%s: %s}", taint.Key, taint.Value)}
	}
	if matches, err := required.Match(node); err != nil || !matches {
		return []string{"node(s) didn't match Pod's node affinity/selector"}
	}
	var reasons []string
	for name, need := range requests {
		switch allocatable := node.Status.Allocatable[name]; {
		case need == 0 || used[name]+need <= allocatable.MilliValue():
		case name == corev1.ResourcePods:
			reasons = append(reasons, "Too many pods")
		default:
			reasons = append(reasons, "Insufficient "+string(name))
		}
	}
	return reasons
}

func preference(pod *corev1.Pod) func(*corev1.Node) int64 {
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		terms, err := nodeaffinity.NewPreferredSchedulingTerms(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
		if err == nil {
			return terms.Score
		}
	}
	return func(*corev1.Node) int64 { return 0 }
}
