package render

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

const (
	// SharedName is that of the NetworkPolicy that a namespace's workspaces share.
	SharedName = "berth-workspaces"
	// annotationShared marks it as Berth's, even if someone has removed its label.
	annotationShared = "berth.dev/shared"
)

// NetworkPolicy returns a policy that lets only the peers connect to the pods of the namespace's workspaces.
// It names no ports, since the agent also reads Berth's sidecars.
func NetworkPolicy(namespace string, peers []networkingv1.NetworkPolicyPeer) *networkingv1.NetworkPolicy {
	policy := &networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: SharedName},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: berth.LabelWorkspaceID, Operator: metav1.LabelSelectorOpExists},
				// The namespace's snapshot store has an id too, and movers must reach it.
				{Key: labelStore, Operator: metav1.LabelSelectorOpDoesNotExist},
			}},
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
			Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: peers}},
		},
	}
	MarkShared(&policy.ObjectMeta)
	return policy.DeepCopy() // a client decodes its reply into the peers, which all namespaces share
}

// MarkShared gives an object the label and the annotation of a shared one.
func MarkShared(meta *metav1.ObjectMeta) {
	metav1.SetMetaDataLabel(meta, berth.LabelManaged, "true")
	metav1.SetMetaDataAnnotation(meta, annotationShared, "true")
}

// IsShared reports whether an object of the [SharedName] is Berth's.
func IsShared(object metav1.Object) bool {
	return object.GetLabels()[berth.LabelManaged] == "true" || object.GetAnnotations()[annotationShared] == "true"
}
