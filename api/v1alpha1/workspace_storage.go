package v1alpha1

import "k8s.io/apimachinery/pkg/api/resource"

// StorageType is what a managed home is made of.
//
// +kubebuilder:validation:Enum=Ephemeral;PerWorkspace;Common;Async
type StorageType string

// The types of managed homes.
const (
	// StorageEphemeral lasts as long as the pod.
	StorageEphemeral StorageType = "Ephemeral"
	// StoragePerWorkspace is a claim of its own.
	StoragePerWorkspace StorageType = "PerWorkspace"
	// StorageCommon is a directory in one claim that a namespace's workspaces on a member share.
	StorageCommon StorageType = "Common"
	// StorageAsync is a claim of its own, of which a store keeps snapshots.
	StorageAsync StorageType = "Async"
)

// CommonClaimName is the name of the claim that Berth makes for a namespace's Common homes.
const CommonClaimName = "berth-common"

// WorkspaceStorage asks for a home that Berth makes and removes.
//
// +kubebuilder:validation:XValidation:rule="!has(self.commonClaimName) || self.type == 'Common'",message="commonClaimName needs type Common"
// +kubebuilder:validation:XValidation:rule="(!has(self.snapshots) && !has(self.volume) && !has(self.copyFrom)) || self.type == 'Async'",message="snapshots, volume and copyFrom need type Async"
// +kubebuilder:validation:XValidation:rule="!has(self.commonClaimName) || !has(self.storageClassName)",message="an existing claim has its own class: set commonClaimName or storageClassName"
// +kubebuilder:validation:XValidation:rule="self.type != 'Ephemeral' || (!has(self.storageClassName) && !(has(self.retain) && self.retain))",message="type Ephemeral keeps nothing, so it takes neither storageClassName nor retain"
// +kubebuilder:validation:XValidation:rule="self.type != 'Ephemeral' || !has(self.directories) || self.directories.all(d, has(d.ephemeral) && d.ephemeral)",message="type Ephemeral keeps nothing: set ephemeral: true on each directory, or use another type"
type WorkspaceStorage struct {
	// type is Ephemeral (lost when the pod stops), PerWorkspace (a claim of its own), Common (a
	// directory in a claim that the namespace shares) or Async (a claim of its own, with snapshots in a
	// store). Defaults to the kind's; required if the kind has no storage.
	// Only Ephemeral can change to another type.
	// +required
	Type StorageType `json:"type,omitempty"`

	// size is the size of a PerWorkspace or Async claim, the least size of a common claim that Berth makes, or
	// the limit of an Ephemeral home. A claim can grow but not shrink. Defaults to the kind's, then to
	// the member's storageSize, then to 10Gi; an Ephemeral home has no limit by default.
	// +optional
	Size *resource.Quantity `json:"size,omitempty"`

	// storageClassName is the class of the claim. Defaults to the kind's, then to the member's
	// storageClassName, then to that cluster's default class. Immutable.
	// +optional
	StorageClassName ObjectName `json:"storageClassName,omitempty"`

	// commonClaimName names an admin's existing claim, on the member, to hold a Common home. Berth
	// never creates, grows or deletes it. Defaults to the kind's, then to the member's. Immutable.
	// +optional
	CommonClaimName ObjectName `json:"commonClaimName,omitempty"`

	// retain keeps the files on the member when the workspace is deleted. Defaults to the kind's, then to false.
	// +optional
	Retain *bool `json:"retain,omitempty"`

	// directories are further places to keep files, beside the home. A persistent one cannot be
	// removed or made ephemeral.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Directories []StorageDirectory `json:"directories,omitempty"`

	// snapshots says when an Async home is saved, and where. Each field defaults to the kind's.
	// +optional
	Snapshots SnapshotPolicy `json:"snapshots,omitzero"`

	// volume is what holds an Async home on its node: Claim, the default, or EmptyDir, which loses all
	// changes since the last snapshot if its pod is killed or evicted. Immutable.
	// +optional
	Volume HomeVolume `json:"volume,omitempty"`

	// copyFrom names a claim, on a member, whose files a new Async home starts with. The claim is only
	// read, and is not needed once the home has a snapshot. It cannot be added to a home that exists.
	// +optional
	CopyFrom ObjectName `json:"copyFrom,omitempty"`
}

// HomeVolume is what holds an Async home on its node.
//
// +kubebuilder:validation:Enum=Claim;EmptyDir
type HomeVolume string

// The volumes of an Async home.
const (
	HomeVolumeClaim    HomeVolume = "Claim"
	HomeVolumeEmptyDir HomeVolume = "EmptyDir"
)

// Async reports whether a store keeps snapshots of the home. It is false for nil.
func (s *WorkspaceStorage) Async() bool { return s != nil && s.Type == StorageAsync }

// OnClaim reports whether a claim holds the home. It is false for nil.
func (s *WorkspaceStorage) OnClaim() bool { return s.Persistent() && s.Volume != HomeVolumeEmptyDir }

// InHubStore reports whether the hub's store keeps snapshots of the home. It is false for nil.
func (s *WorkspaceStorage) InHubStore() bool { return s.Async() && s.Snapshots.Store != StoreMember }

// Persistent reports whether the home outlives its pod. It is false for nil.
func (s *WorkspaceStorage) Persistent() bool { return s != nil && s.Type != StorageEphemeral }

// StorageDirectory is a further place for a workspace's files.
type StorageDirectory struct {
	// name identifies the directory's files, wherever it is mounted. The name "home" is taken.
	// +required
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self != 'home'",message="the name home is taken"
	Name string `json:"name"`

	// mountPath is where the directory appears in the main container.
	// +required
	MountPath MountPath `json:"mountPath"`

	// ephemeral makes the directory last only as long as the pod. If false, the default, it shares the
	// home's claim.
	// +optional
	Ephemeral bool `json:"ephemeral,omitempty"`
}

// StorageStatus describes a persistent managed home.
type StorageStatus struct {
	// claimName is the claim on the member that holds the files. It is set once that claim has been
	// bound, and from then on Berth never makes it again or uses another, unless the home is Async.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ClaimName string `json:"claimName,omitempty"`

	// capacity is the size of that claim's volume.
	// +optional
	Capacity *resource.Quantity `json:"capacity,omitempty"`

	// used is roughly what the workspace's files took when they were last measured, while it ran.
	// +optional
	Used *resource.Quantity `json:"used,omitempty"`

	// nearlyFull is true if little room is left for them.
	// +optional
	NearlyFull bool `json:"nearlyFull,omitempty"`

	// message explains a home that is nearly full, lacks a class, has not grown as asked, or was restored to a new volume.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`
}
