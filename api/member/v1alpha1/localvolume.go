package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// LocalVolume reserves room on a node, and records the directory behind the PersistentVolume of the
// same name. It exists before the directory and outlasts it. Deleting it never removes files.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=berth
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:printcolumn:name="Storage",type=string,JSONPath=`.spec.storage`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.spec.node`
// +kubebuilder:printcolumn:name="Size",type=string,JSONPath=`.status.size`
// +kubebuilder:printcolumn:name="Claim",type=string,JSONPath=`.spec.claim.name`
// +kubebuilder:printcolumn:name="Problem",type=string,JSONPath=`.status.problem`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type LocalVolume struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is what the agent asks of the node.
	// +required
	Spec LocalVolumeSpec `json:"spec"`
	// status is what the node daemon has done.
	// +optional
	Status LocalVolumeStatus `json:"status,omitzero"`
}

// LocalVolumeList is a list of LocalVolumes.
//
// +kubebuilder:object:root=true
type LocalVolumeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []LocalVolume `json:"items"`
}

// LocalVolumeSpec says where a volume is, and how large.
//
// +kubebuilder:validation:XValidation:rule="self.storage == oldSelf.storage && self.node == oldSelf.node && self.path == oldSelf.path && self.enforceSize == oldSelf.enforceSize",message="storage, node, path and enforceSize are immutable"
// +kubebuilder:validation:XValidation:rule="self.wipe || !oldSelf.wipe",message="wipe cannot be taken back"
type LocalVolumeSpec struct {
	// storage names the AssignedLocalStorage. Immutable.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Storage string `json:"storage"`

	// node names the node. Immutable.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`

	// path is the entry of localPath that holds the volume's directory. Immutable.
	// +required
	// +kubebuilder:validation:MaxLength=512
	Path string `json:"path"`

	// enforceSize makes the volume a file system of its own. Immutable.
	// +optional
	// +kubebuilder:default=false
	EnforceSize bool `json:"enforceSize"`

	// size is the room that is reserved.
	// +required
	Size resource.Quantity `json:"size"`

	// claim is the claim that the volume was made for.
	// +required
	Claim LocalVolumeClaim `json:"claim"`

	// published is true once the volume has had a PersistentVolume, and so may hold someone's files.
	// +optional
	Published bool `json:"published,omitempty"`

	// wipe orders the node daemon to remove the volume's files. It cannot be taken back.
	// +optional
	// +kubebuilder:default=false
	Wipe bool `json:"wipe"`
}

// LocalVolumeClaim identifies a PersistentVolumeClaim.
type LocalVolumeClaim struct {
	// namespace is the claim's namespace.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// name is the claim's name.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// uid is the claim's UID.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=63
	UID types.UID `json:"uid"`
}

// LocalVolumeStatus is what a node daemon has done about a volume.
type LocalVolumeStatus struct {
	// size is the size that the volume has on the node. It is absent until the volume is made.
	// +optional
	Size resource.Quantity `json:"size,omitzero"`

	// wiped is true once the volume's directory is gone.
	// +optional
	Wiped bool `json:"wiped,omitempty"`

	// problem says why the daemon cannot make, mount, grow or wipe the volume. It keeps trying.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Problem string `json:"problem,omitempty"`
}

// Made reports whether the volume has ever existed on its node.
func (v *LocalVolume) Made() bool { return v.Spec.Published || !v.Status.Size.IsZero() }
