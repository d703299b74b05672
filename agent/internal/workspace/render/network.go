package render

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
)

// NetworkPolicy returns a policy that lets only the peers connect to the workspace's pod, or nil if there
// are none. It names no ports, since the agent also reads Berth's sidecars.
func NetworkPolicy(ws *member.AssignedWorkspace, peers []networkingv1.NetworkPolicyPeer) *networkingv1.NetworkPolicy {
	if len(peers) == 0 {
		return nil
	}
	policy := &networkingv1.NetworkPolicy{
		ObjectMeta: childMeta(ws, Name(ws)),
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: selector(ws)},
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
			Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: peers}},
		},
	}
	return policy.DeepCopy() // a client decodes its reply into the peers, which all workspaces share
}
