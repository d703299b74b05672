package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// MemberCluster is a cluster that runs workspaces for the hub. Its labels are what a workspace's
// clusterSelector matches. Deleting it waits until no workspace or StorageCluster is on it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=member,categories=berth
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')",message="a member's name has at most 63 characters and no dots"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Cordoned",type=boolean,JSONPath=`.spec.unschedulable`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="Workspaces",type=integer,JSONPath=`.status.workspaces`
// +kubebuilder:printcolumn:name="Free CPU",type=string,JSONPath=`.status.free.cpu`
// +kubebuilder:printcolumn:name="Free memory",type=string,JSONPath=`.status.free.memory`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=`.status.agentVersion`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type MemberCluster struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says what the member may be given.
	// +optional
	Spec MemberClusterSpec `json:"spec,omitzero"`
	// status is the member's health and capacity. Only the hub writes it.
	// +optional
	Status MemberClusterStatus `json:"status,omitzero"`
}

// MemberClusterList is a list of MemberClusters.
//
// +kubebuilder:object:root=true
type MemberClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []MemberCluster `json:"items"`
}

// MemberClusterSpec says what a member may be given.
//
// +kubebuilder:validation:XValidation:rule="!has(self.drain) || (has(self.unschedulable) && self.unschedulable)",message="drain needs unschedulable: true"
type MemberClusterSpec struct {
	// unschedulable cordons the member: it gets no new workspaces, and keeps those it has. Defaults to false.
	// +optional
	Unschedulable bool `json:"unschedulable,omitempty"`

	// drain has the hub move the member's workspaces elsewhere. A move that fails is tried again after an
	// hour, or when this spec changes. Removing it lets the moves that have begun go on.
	// +optional
	Drain *MemberDrain `json:"drain,omitempty"`

	// removeOrphans names orphans to remove. An entry has no effect on a copy that a workspace has.
	// +optional
	// +listType=map
	// +listMapKey=id
	// +kubebuilder:validation:MaxItems=100
	RemoveOrphans []OrphanRemoval `json:"removeOrphans,omitempty"`

	// taints keep away new workspaces that do not tolerate them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Taints []MemberTaint `json:"taints,omitempty"`

	// namespaceSelector picks the hub namespaces whose workspaces the member may be given, by their
	// labels. If omitted, it serves all.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// autoscaling says that the member adds nodes by itself. It is then given workspaces that fit none of
	// its present nodes, when no member's do.
	// +optional
	Autoscaling Autoscaling `json:"autoscaling,omitzero"`

	// defaults fit workspaces to this member. Changing them restarts nothing.
	// +optional
	Defaults MemberDefaults `json:"defaults,omitzero"`
}

// MemberDrain says how a member is emptied.
type MemberDrain struct {
	MoveRequest `json:",inline"`

	// parallel is the most moves at once. Defaults to 4.
	// +optional
	// +kubebuilder:default=4
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=256
	Parallel int32 `json:"parallel,omitempty"`
}

// MemberTaint keeps new workspaces away from a member.
type MemberTaint struct {
	// key is what a toleration matches.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	Key string `json:"key"`

	// value is what a toleration with the operator Equal must also match.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Value string `json:"value,omitempty"`

	// effect is NoSchedule, or PreferNoSchedule to use the member only when no other fits.
	// +required
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule
	Effect corev1.TaintEffect `json:"effect"`
}

// MemberDefaults fit workspaces to one member.
type MemberDefaults struct {
	// storageClassName is the class of homes and claim templates that name none. If omitted, the
	// member's default class is used.
	// +optional
	StorageClassName ObjectName `json:"storageClassName,omitempty"`

	// storageSize is the size of new homes that give none. Defaults to 10Gi.
	// +optional
	StorageSize *resource.Quantity `json:"storageSize,omitempty"`

	// commonClaimName names an admin's existing claim, in each namespace, to hold new Common homes
	// that name neither a claim nor a class. If omitted, Berth makes one.
	// +optional
	CommonClaimName ObjectName `json:"commonClaimName,omitempty"`

	// registryMirror, a host with an optional path, replaces the registry of every image in the pods
	// that Berth makes here.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9]([-.a-zA-Z0-9]*[a-zA-Z0-9])?(:[0-9]+)?(/[a-z0-9]([-._a-z0-9]*[a-z0-9])?)*$`
	RegistryMirror string `json:"registryMirror,omitempty"`

	// imagePullSecrets names pull Secrets in the hub's own namespace. Each is copied, as
	// berth-pull-NAME, to every namespace that has a workspace here, and given to its pods.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=200
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	ImagePullSecrets []string `json:"imagePullSecrets,omitempty"`

	// env is added to every container of a workspace that does not set the same name.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	Env []MemberEnvVar `json:"env,omitempty"`

	// namespaceLabels are set on the namespaces that the agent creates, such as for Pod Security.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	NamespaceLabels map[string]string `json:"namespaceLabels,omitempty"`
}

// MemberEnvVar is an environment variable with a literal value.
type MemberEnvVar struct {
	// name is the variable's name.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[ -<>-~]+$`
	Name string `json:"name"`

	// value is the variable's value.
	// +optional
	// +kubebuilder:validation:MaxLength=32768
	Value string `json:"value,omitempty"`
}

// MemberClusterStatus is a member's health and capacity. While the member is silent, the last known
// figures stay.
type MemberClusterStatus struct {
	// conditions are Ready and ClockInSync.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// clusterID is the UID of the member's kube-system namespace, which its name is bound to.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	ClusterID string `json:"clusterID,omitempty"`

	// agentVersion is the version of the member's agent.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	AgentVersion string `json:"agentVersion,omitempty"`

	// kubernetesVersion is the version of the member's API server.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`

	// nodes counts the nodes that are ready and not cordoned.
	// +optional
	Nodes int32 `json:"nodes"`

	// allocatable is the sum of what those nodes offer to pods.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`

	// free is what is left of it after other pods' requests and workspaces' reservations.
	// +optional
	Free corev1.ResourceList `json:"free,omitempty"`

	// workspaces counts the workspaces placed here, paused ones included.
	// +optional
	Workspaces int32 `json:"workspaces"`

	// orphanCount counts the member's copies of workspaces that the hub does not know. They are kept.
	// +optional
	OrphanCount int32 `json:"orphanCount,omitempty"`

	// orphans lists the first 100 of them.
	// +optional
	// +listType=map
	// +listMapKey=id
	// +kubebuilder:validation:MaxItems=100
	Orphans []Orphan `json:"orphans,omitempty"`
}

// Orphan is a member's copy of a workspace that the hub does not know. Creating a Workspace with the
// same namespace, name and owner adopts it.
type Orphan struct {
	// id is the workspace's id, and the name of its AssignedWorkspace on the member.
	// +required
	// +kubebuilder:validation:MaxLength=63
	ID string `json:"id"`

	// namespace is the workspace's namespace.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// name is the workspace's name.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// owner is the workspace's owner.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Owner string `json:"owner,omitempty"`

	// spec is the part of the workspace's that the member knows: kind, paused, options and storage.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec *runtime.RawExtension `json:"spec,omitempty"`

	// intent is a fingerprint of its pod's settings. A workspace with others replaces the pod.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Intent string `json:"intent,omitempty"`
}

// OrphanRemoval asks for an orphan to be stopped and removed.
type OrphanRemoval struct {
	// id is the orphan's.
	// +required
	// +kubebuilder:validation:MaxLength=63
	ID string `json:"id"`

	// erase also erases its managed home, unless that is retained. By default one on a claim stays on the member.
	// +optional
	Erase bool `json:"erase,omitempty"`
}
