package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PlacementStrategy says how load counts in the choice of a member and a node.
//
// +kubebuilder:validation:Enum=Spread;Pack
type PlacementStrategy string

// The strategies of placement.
const (
	// StrategySpread prefers the emptiest member and node.
	StrategySpread PlacementStrategy = "Spread"
	// StrategyPack prefers the fullest, which keeps whole nodes free for large sizes or for an autoscaler to remove.
	StrategyPack PlacementStrategy = "Pack"
)

// PreferredCluster raises the score of some members.
//
// +kubebuilder:validation:XValidation:rule="has(self.cluster) != has(self.selector)",message="set exactly one of cluster and selector"
type PreferredCluster struct {
	// cluster names a MemberCluster.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Cluster string `json:"cluster,omitempty"`

	// selector picks MemberClusters by their labels.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// weight is added to the score, to which load gives from 0 to 100. Of several entries that match a
	// member, the highest counts.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Weight int32 `json:"weight"`
}

// Priority orders the workspaces that wait. Higher goes first.
//
// +kubebuilder:validation:Minimum=-1000
// +kubebuilder:validation:Maximum=1000
type Priority int32

// KindScheduling says where, and in what order, a kind's workspaces start. Changing it moves and
// restarts nothing.
type KindScheduling struct {
	// clusterSelector limits the kind to the MemberClusters that have these labels. If omitted, all match.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// strategy is Spread, the default, or Pack. A workspace may set its own.
	// +optional
	Strategy PlacementStrategy `json:"strategy,omitempty"`

	// preferredClusters apply to workspaces that have none of their own.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	PreferredClusters []PreferredCluster `json:"preferredClusters,omitempty"`

	// priority is that of workspaces which set none. Defaults to 0.
	// +optional
	Priority Priority `json:"priority,omitempty"`

	// startTimeoutSeconds is how long a member has to start a pod before a workspace that no data ties
	// there is tried on another. Defaults to 600.
	// +optional
	// +kubebuilder:validation:Minimum=5
	StartTimeoutSeconds int32 `json:"startTimeoutSeconds,omitempty"`

	// preemptibleAfterIdleSeconds lets the hub pause a workspace that has not been used for this long, when
	// one of a higher priority needs its room. It needs podTemplate.activityProbe, which then runs at
	// least once a minute. If omitted, none is paused for another.
	// +optional
	// +kubebuilder:validation:Minimum=16
	PreemptibleAfterIdleSeconds int32 `json:"preemptibleAfterIdleSeconds,omitempty"`
}

// Autoscaling describes the nodes that a member's own autoscaler adds for pods that do not fit.
type Autoscaling struct {
	// nodePools are the groups that can grow. A node belongs to the first whose labels it has.
	// +required
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	NodePools []NodePool `json:"nodePools,omitempty"`
}

// NodePool is a group of like nodes that can grow.
type NodePool struct {
	// name identifies the pool in status and in explanations.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// maxNodes is the most nodes that the pool can have, the present ones included.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	MaxNodes int32 `json:"maxNodes"`

	// allocatable is what a new node has left for workspaces once its DaemonSets run. pods defaults to 110.
	// +required
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=32
	Allocatable map[corev1.ResourceName]resource.Quantity `json:"allocatable"`

	// labels are those that every node of the pool has. If omitted, every node belongs to it.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	Labels map[string]string `json:"labels,omitempty"`

	// taints are those of a new node.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Taints []corev1.Taint `json:"taints,omitempty"`
}
