package agent

import (
	"errors"
	"flag"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// NetworkPolicy configures the NetworkPolicy of workspaces. The zero value lets in only the agent's pods:
// those in its namespace with the label app.kubernetes.io/name=berth-agent.
type NetworkPolicy struct {
	// Disabled removes the policies.
	Disabled bool
	// AllowFrom are let in too.
	AllowFrom []networkingv1.NetworkPolicyPeer
}

// AddFlags binds the fields to flags.
func (n *NetworkPolicy) AddFlags(flags *flag.FlagSet) {
	flags.BoolVar(&n.Disabled, "no-network-policy", false, "give workspaces no NetworkPolicy")
	flags.Func("allow-from", "a NetworkPolicy peer, in JSON, that may connect to workspaces as the agent does (repeatable)", func(text string) error {
		var peer networkingv1.NetworkPolicyPeer
		if err := yaml.UnmarshalStrict([]byte(text), &peer); err != nil {
			return err
		}
		if selects := peer.PodSelector != nil || peer.NamespaceSelector != nil; selects == (peer.IPBlock != nil) {
			return errors.New("a peer must have either an ipBlock or selectors")
		}
		if peer.PodSelector != nil && peer.NamespaceSelector == nil {
			return errors.New("a podSelector needs a namespaceSelector: alone it selects in the workspace's own namespace, where users label their pods")
		}
		n.AllowFrom = append(n.AllowFrom, peer)
		return nil
	})
}

func (n *NetworkPolicy) peers(agentNamespace string) []networkingv1.NetworkPolicyPeer {
	if n.Disabled {
		return nil
	}
	return append([]networkingv1.NetworkPolicyPeer{{
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: agentNamespace}},
		PodSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{"app.kubernetes.io/name": "berth-agent"}},
	}}, n.AllowFrom...)
}
