package integration

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/e2e/internal/stack"
)

func (s *scenario) awaitTunnel(m *stack.Member, connected, atHub float64) {
	s.Helper()
	s.eventually("the tunnel of "+m.Name, func() error {
		if own, all := s.metric(&m.Program, "berth_agent_tunnel_connected"), s.metric(&hub.Program, "berth_hub_tunnels"); own != connected || all != atHub {
			return fmt.Errorf("it has %v and the hub %v, want %v and %v", own, all, connected, atHub)
		}
		return nil
	})
}

func TestTunnelLastsAsLongAsMembership(t *testing.T) {
	s := newScenario(t)
	s.startSpare()
	s.must(hub.Offer(s.ctx, spare))
	s.awaitTunnel(spare, 1, 3)
	spare.Link.Cut()
	s.Cleanup(spare.Link.Heal)
	s.awaitTunnel(spare, 0, 2)
	spare.Link.Heal()
	s.awaitTunnel(spare, 1, 3)
	s.leave(spare.Name)
	s.awaitTunnel(spare, 0, 2)
}

func TestNetworkPolicyAdmitsTheAgentAndWhomTheAdminAdds(t *testing.T) {
	s := newScenario(t)
	ws := s.run("thesis", on(east))
	var deployment appsv1.Deployment
	s.must(east.Client.Get(s.ctx, client.ObjectKey{Namespace: stack.Namespace, Name: "berth-agent"}, &deployment))
	peers := []networkingv1.NetworkPolicyPeer{{
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: stack.Namespace}},
		PodSelector:       deployment.Spec.Selector,
	}}
	admitsPeers := func() error {
		var policy networkingv1.NetworkPolicy
		s.must(east.Client.Get(s.ctx, s.key("berth-workspaces"), &policy))
		selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
		s.must(err)
		if !selector.Matches(labels.Set(s.pod(ws).Labels)) || selector.Matches(labels.Set{"app": "other"}) {
			return fmt.Errorf("the policy selects %s, want the workspace's pod and no stranger's", selector)
		}
		if diff := cmp.Diff(networkingv1.NetworkPolicySpec{
			PodSelector: policy.Spec.PodSelector,
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
			Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: peers}},
		}, policy.Spec); diff != "" {
			return fmt.Errorf("the policy (-want +got):\n%s", diff)
		}
		return nil
	}
	s.must(admitsPeers())

	restart := func(options agent.NetworkPolicy) {
		east.Options.NetworkPolicy = options
		s.must(east.Start(s.ctx))
		s.awaitTunnel(east, 1, 2)
	}
	s.Cleanup(func() { restart(agent.NetworkPolicy{}) })
	peers = append(peers, networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{CIDR: "10.1.0.0/16"}})
	restart(agent.NetworkPolicy{AllowFrom: peers[1:]})
	s.eventually("the admin's peer", admitsPeers)
	restart(agent.NetworkPolicy{Disabled: true})
	s.awaitGone(east.Client, s.key("berth-workspaces"), &networkingv1.NetworkPolicy{})
	s.must(s.untouched(ws))
}

// The pods do not exist, so a request that is allowed ends as NotFound.
func TestAgentRunsCommandsOnlyInWorkspaces(t *testing.T) {
	s := newScenario(t)
	s.run("thesis", on(east))
	asAgent, err := kubernetes.NewForConfig(east.Account)
	s.must(err)
	for _, tc := range []struct {
		namespace, pod string
		allowed        bool
	}{
		{s.namespace, "ws-absent-0", true},
		{s.namespace, "database-0", false},
		{stack.Namespace, "ws-absent-0", false},
		{metav1.NamespaceDefault, "ws-absent-0", false},
	} {
		for _, verb := range []string{"GET", "POST"} {
			err := asAgent.CoreV1().RESTClient().Verb(verb).Namespace(tc.namespace).Resource("pods").Name(tc.pod).SubResource("exec").
				Param("command", "true").Param("stdout", "true").Do(s.ctx).Error()
			if apierrors.IsNotFound(err) != tc.allowed || apierrors.IsForbidden(err) == tc.allowed {
				t.Errorf("%s %+v: got %v", verb, tc, err)
			}
		}
	}
}
