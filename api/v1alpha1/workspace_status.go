package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// WorkspaceState sums up a workspace in a word. Later versions may add states.
//
// +kubebuilder:validation:MaxLength=32
type WorkspaceState string

// The states of a workspace.
const (
	// WorkspacePending is on its way to running, or waiting for something that stateMessage names.
	WorkspacePending WorkspaceState = "Pending"
	// WorkspaceRunning has a pod that is ready.
	WorkspaceRunning WorkspaceState = "Running"
	// WorkspacePaused has no pod, because spec.paused is true.
	WorkspacePaused WorkspaceState = "Paused"
	// WorkspaceMoving is on its way to another member. It can be used while its Ready condition is true.
	WorkspaceMoving WorkspaceState = "Moving"
	// WorkspaceTerminating has a pod that is stopping, or is being deleted.
	WorkspaceTerminating WorkspaceState = "Terminating"
	// WorkspaceError cannot run until someone makes the change that stateMessage names.
	WorkspaceError WorkspaceState = "Error"
	// WorkspaceUnknown is on a member or node that is silent. It may well be running.
	WorkspaceUnknown WorkspaceState = "Unknown"
)

// WorkspaceStatus is what the hub last learned of a workspace.
type WorkspaceStatus struct {
	// observedGeneration is the generation of the spec that state describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// state is Pending, Running, Paused, Moving, Terminating, Error or Unknown. Later versions may add states.
	// +optional
	State WorkspaceState `json:"state,omitempty"`

	// stateMessage explains the state to people. Its wording may change.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	StateMessage string `json:"stateMessage,omitempty"`

	// url opens the first port of the workspace's image, wherever it runs. Absent if the image has no
	// port, or the hub has not been told its address.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	URL string `json:"url,omitempty"`

	// id identifies the workspace on members. It is chosen at random at first placement.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	ID string `json:"id,omitempty"`

	// cluster is the member of the active placement.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Cluster string `json:"cluster,omitempty"`

	// placements lists the members that hold a copy. An entry leaves only when its member confirms.
	// +optional
	// +listType=map
	// +listMapKey=cluster
	// +kubebuilder:validation:MaxItems=16
	Placements []Placement `json:"placements,omitempty"`

	// reservedStorage is what a persistent managed home counts for in quotas, from its first placement.
	// +optional
	ReservedStorage *resource.Quantity `json:"reservedStorage,omitempty"`

	// overtaken is true while the workspace waits, and so many later ones have passed it that room is kept for it.
	// +optional
	Overtaken bool `json:"overtaken,omitempty"`

	// conditions are Scheduled, StorageReady, Ready, Saved for an Async home, and Cloned with spec.git.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// pendingRestart is true if the pod was built from an older kind, member default or version of
	// Berth, or if a chosen option has a redirect. Berth does not restart the pod for it.
	// +optional
	PendingRestart bool `json:"pendingRestart,omitempty"`

	// pauseTime is when the hub first saw spec.paused, in milliseconds since the epoch. Absent unless paused.
	// +optional
	PauseTime int64 `json:"pauseTime,omitempty"`

	// lastRunningTime is when the workspace last became Running, in milliseconds since the epoch.
	// +optional
	LastRunningTime int64 `json:"lastRunningTime,omitempty"`

	// podTemplateOptions shows where the kind's redirects lead from the chosen options.
	// +optional
	PodTemplateOptions ResolvedOptions `json:"podTemplateOptions,omitzero"`

	// podTemplatePod describes the pod on the member.
	// +optional
	PodTemplatePod PodDetails `json:"podTemplatePod,omitzero"`

	// storage describes a persistent home that Berth manages.
	// +optional
	Storage StorageStatus `json:"storage,omitzero"`

	// snapshots describes what a store holds of the home.
	// +optional
	Snapshots SnapshotsStatus `json:"snapshots,omitzero"`

	// move is the present or the latest change of member.
	// +optional
	Move *Move `json:"move,omitempty"`

	// activity says when the workspace was last used, and when and why the hub will pause it, or did.
	// +optional
	Activity Activity `json:"activity,omitzero"`
}

// PlacementRole is what a member's copy of a workspace is for. Later versions may add roles.
//
// +kubebuilder:validation:MaxLength=32
type PlacementRole string

// The roles of a copy.
const (
	// PlacementActive is the one copy that runs, commits snapshots, and whose status is shown.
	PlacementActive PlacementRole = "Active"
	// PlacementIncoming is the target of a move. It receives files, and does not run.
	PlacementIncoming PlacementRole = "Incoming"
	// PlacementRetired has been replaced. It stops, and stores any unsaved changes as a rescued snapshot.
	PlacementRetired PlacementRole = "Retired"
	// PlacementErasing holds nothing that is not kept elsewhere, and is being removed.
	PlacementErasing PlacementRole = "Erasing"
)

// Placement records a copy of a workspace on a member, and the room reserved for it.
type Placement struct {
	// cluster names the member.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Cluster string `json:"cluster"`

	// epoch orders a workspace's placements. A member refuses orders of an older epoch.
	// +required
	Epoch int64 `json:"epoch"`

	// role is Active for the copy that runs, and Incoming, Retired or Erasing for one that comes or goes.
	// +required
	Role PlacementRole `json:"role"`

	// node is where the hub found room. The pod prefers it, but may run on another.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node,omitempty"`

	// nodePool is set in place of node while the room is on a node that the member's autoscaler is to add.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	NodePool string `json:"nodePool,omitempty"`

	// reserved is the room held for the pod, and for local volumes that are yet to be made. Absent while the workspace is paused.
	// +optional
	Reserved corev1.ResourceList `json:"reserved,omitempty"`

	// policy is a fingerprint of the spec.placement that the member last met. Only a change to that, and
	// none to the member's labels, moves the workspace.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	Policy string `json:"policy,omitempty"`

	// arriving is true from when a move or a restore gives the Active copy its epoch until it has all of its files.
	// +optional
	Arriving bool `json:"arriving,omitempty"`

	// restore is the UID of the Restore operation that gave the copy its epoch, if one did.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	Restore types.UID `json:"restore,omitempty"`

	// saved is the snapshot in the hub's store that has all the files of a stopped copy. While that is
	// head, the workspace can resume without this member.
	// +optional
	Saved SnapshotID `json:"saved,omitempty"`
}

// ResolvedOptions shows where redirects lead in each of a kind's menus.
type ResolvedOptions struct {
	// imageConfig resolves the chosen image.
	// +optional
	ImageConfig ResolvedOption `json:"imageConfig,omitzero"`

	// podConfig resolves the chosen size.
	// +optional
	PodConfig ResolvedOption `json:"podConfig,omitzero"`
}

// ResolvedOption shows where redirects lead from one chosen option.
type ResolvedOption struct {
	// desired is the id at the end of the redirect chain, or the chosen id if there is no redirect.
	// +optional
	Desired OptionID `json:"desired,omitempty"`

	// redirectChain lists the hops from the chosen id to the desired one, in order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	RedirectChain []RedirectHop `json:"redirectChain,omitempty"`
}

// RedirectHop is one step of a redirect chain.
type RedirectHop struct {
	// source is the id that the hop leaves.
	// +required
	Source OptionID `json:"source"`

	// target is the id that the hop reaches.
	// +required
	Target OptionID `json:"target"`
}

// PodDetails describes a workspace's pod on its member.
type PodDetails struct {
	// name is the pod's name. Absent without a pod.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`

	// uid tells the pod from earlier ones of the same name.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	UID types.UID `json:"uid,omitempty"`

	// nodeName is the pod's node. Absent until the member's scheduler has chosen one.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	NodeName string `json:"nodeName,omitempty"`

	// serviceAccountName is the account that the pod runs as. It is also set while paused.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// containers lists the pod's containers, injected ones included.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Containers []ContainerDetails `json:"containers,omitempty"`

	// initContainers lists the pod's init containers and sidecars.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	InitContainers []ContainerDetails `json:"initContainers,omitempty"`
}

// ContainerDetails describes one container of a workspace's pod.
type ContainerDetails struct {
	// name is the container's name.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// restarts counts how often the container has been restarted in this pod.
	// +optional
	Restarts int32 `json:"restarts,omitempty"`

	// lastTermination says how the container last ended, if it has been restarted.
	// +optional
	LastTermination *Termination `json:"lastTermination,omitempty"`
}

// Termination says how a container ended.
type Termination struct {
	// reason is the kubelet's word for it, such as OOMKilled or Error.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Reason string `json:"reason,omitempty"`

	// exitCode is the process's exit code.
	// +optional
	ExitCode int32 `json:"exitCode,omitempty"`

	// finishedAt is when it ended, by the member's clock.
	// +optional
	FinishedAt metav1.Time `json:"finishedAt,omitzero"`

	// memoryLimit is the container's memory limit, if it was killed for memory and had one.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	MemoryLimit string `json:"memoryLimit,omitempty"`
}
