package v1alpha1

import (
	"crypto/sha256"
	"encoding/hex"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// LabelLocalStorage names the AssignedLocalStorage that an object belongs to.
	LabelLocalStorage = "member.berth.dev/local-storage"
	// LabelNode holds the [NodeLabel] of a LocalVolume's or LocalNode's node. A daemon watches only its own.
	LabelNode = "member.berth.dev/node"
)

// NodeLabel returns a node's name or, if that is too long for a label, a digest of it.
func NodeLabel(node string) string {
	if len(node) <= validation.LabelValueMaxLength {
		return node
	}
	sum := sha256.Sum256([]byte(node))
	return hex.EncodeToString(sum[:16])
}

// LocalNodeName is the name of the LocalNode of a storage on a node.
func LocalNodeName(storage, node string) string { return storage + "." + NodeLabel(node) }

// LocalNode is where the node daemon of one AssignedLocalStorage reports on one node's paths. The
// agent makes and removes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=berth
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:printcolumn:name="Storage",type=string,JSONPath=`.spec.storage`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.spec.node`
// +kubebuilder:printcolumn:name="Capacity",type=string,JSONPath=`.status.paths[0].capacity`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type LocalNode struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says whose report this is. Immutable.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="spec is immutable"
	Spec LocalNodeSpec `json:"spec"`
	// status is what the node daemon has found.
	// +optional
	Status LocalNodeStatus `json:"status,omitzero"`
}

// LocalNodeList is a list of LocalNodes.
//
// +kubebuilder:object:root=true
type LocalNodeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []LocalNode `json:"items"`
}

// LocalNodeSpec names a storage and a node.
type LocalNodeSpec struct {
	// storage names the AssignedLocalStorage.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Storage string `json:"storage"`

	// node names the node.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`
}

// LocalNodeStatus is what a node daemon has found.
type LocalNodeStatus struct {
	// paths has an entry for each of localPath, in order. It is empty until the daemon has reported.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Paths []LocalPathStatus `json:"paths,omitempty"`
}

// LocalPathStatus describes one directory of a node.
type LocalPathStatus struct {
	// path is the directory.
	// +required
	// +kubebuilder:validation:MaxLength=512
	Path string `json:"path"`

	// fileSystem is the same for paths of this node that share their room.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	FileSystem string `json:"fileSystem,omitempty"`

	// capacity is what the file system has free, plus what this storage's volumes already take of their
	// sizes there, rounded down.
	// +optional
	Capacity resource.Quantity `json:"capacity,omitzero"`

	// problem says why the path can take no new volumes.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Problem string `json:"problem,omitempty"`
}
