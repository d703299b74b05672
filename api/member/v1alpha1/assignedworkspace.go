package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// AssignedWorkspace is a member's copy of a hub Workspace, named by the workspace's id. The agent writes
// it, and undoes edits. Deleting it removes the pod, and the hub assigns it again unless it is an orphan.
// Its managed home is erased only if it has the annotation member.berth.dev/erase=true.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=aws,categories=berth
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:printcolumn:name="Namespace",type=string,JSONPath=`.spec.namespace`
// +kubebuilder:printcolumn:name="Workspace",type=string,JSONPath=`.spec.name`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Owner",type=string,JSONPath=`.spec.owner`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.stateMessage`,priority=1
type AssignedWorkspace struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is what the hub has decided.
	// +required
	// +structType=atomic
	Spec AssignedWorkspaceSpec `json:"spec"`
	// status is what the agent has observed, and reports to the hub.
	// +optional
	// +structType=atomic
	Status AssignedWorkspaceStatus `json:"status,omitzero"`
}

// AssignedWorkspaceList is a list of AssignedWorkspaces.
//
// +kubebuilder:object:root=true
type AssignedWorkspaceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AssignedWorkspace `json:"items"`
}

// AssignedWorkspaceSpec is all that a member needs to run a workspace alone.
//
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.storage) || oldSelf.storage.type == 'Ephemeral' || (has(self.storage) && self.storage.type == oldSelf.storage.type)",message="the member's copy has a persistent home of another storage.type, and changing it would strand the files"
type AssignedWorkspaceSpec struct {
	// namespace is the workspace's namespace, on the hub and here. Immutable.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="namespace is immutable"
	Namespace string `json:"namespace"`

	// name is the workspace's name on the hub. Immutable.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="name is immutable"
	Name string `json:"name"`

	// owner is the user whom the workspace belongs to.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Owner string `json:"owner,omitempty"`

	// kind and options are the workspace's. They have no effect here, and let a hub that has lost it make it again.
	// +optional
	Kind berth.ObjectName `json:"kind,omitempty"`
	// +optional
	Options berth.WorkspaceOptions `json:"options,omitzero"`

	// paused is true if there is to be no pod.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// intent is a fingerprint of the owner's own choices. A pod made under another intent is replaced;
	// any other change to the template waits for a restart.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Intent string `json:"intent,omitempty"`

	// replacePods lists the UIDs of pods that operations have asked to replace.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:Type=string
	// +kubebuilder:validation:items:MaxLength=128
	ReplacePods []types.UID `json:"replacePods,omitempty"`

	// preferredNode is where the hub reserved room. It does not affect a pod that exists.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	PreferredNode string `json:"preferredNode,omitempty"`

	// storage is the home to make, if Berth manages it.
	// +optional
	Storage *berth.WorkspaceStorage `json:"storage,omitempty"`

	// homeClaim is the claim that the hub knows to have held the home. It is never made again, unless the home is Async.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	HomeClaim string `json:"homeClaim,omitempty"`

	// copy says what this member's copy of the home is for. It is present for an Async home, and otherwise
	// only during a move: an Active copy that is not leaving has then yet to receive its last changes.
	// +optional
	Copy *HomeCopy `json:"copy,omitempty"`

	// defaults are the MemberCluster's defaults.
	// +optional
	Defaults berth.MemberDefaults `json:"defaults,omitzero"`

	// template merges the kind, the chosen options and the owner's choices. The hub has checked it
	// against the schemas of those kinds.
	// +required
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	Template Template `json:"template"`
}

// AssignedWorkspaceStatus is what an agent has observed of a workspace.
type AssignedWorkspaceStatus struct {
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// state is the workspace's state, as on the hub.
	// +optional
	State berth.WorkspaceState `json:"state,omitempty"`

	// reason is the cause of the state, in one word for programs.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Reason string `json:"reason,omitempty"`

	// stateMessage explains the state to people.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	StateMessage string `json:"stateMessage,omitempty"`

	// pendingRestart is true if a new pod would differ from the present one.
	// +optional
	PendingRestart bool `json:"pendingRestart,omitempty"`

	// pod describes the workspace's pod.
	// +optional
	Pod berth.PodDetails `json:"pod,omitzero"`

	// requests is the room that the pod takes on its node, injected containers and overhead included.
	// Absent unless it is on a node and has not ended.
	// +optional
	Requests corev1.ResourceList `json:"requests,omitempty"`

	// storage describes a persistent managed home.
	// +optional
	Storage berth.StorageStatus `json:"storage,omitzero"`

	// copy describes the files, if the spec has a copy.
	// +optional
	Copy HomeCopyStatus `json:"copy,omitzero"`

	// git is present once the pod has tried to clone the template's repository.
	// +optional
	Git *GitStatus `json:"git,omitempty"`

	// statefulSetGeneration is the StatefulSet's generation after the agent last wrote it. Any other
	// generation is drift.
	// +optional
	StatefulSetGeneration int64 `json:"statefulSetGeneration,omitempty"`
}

// IsStartingStep reports whether a status's reason is one of the steps before the main container runs,
// none of which shows that anything is wrong.
func IsStartingStep(reason string) bool {
	return reason == berth.ReasonStarting || reason == berth.ReasonInitializing || reason == berth.ReasonCloning || reason == berth.ReasonPulling
}
