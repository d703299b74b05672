package link

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// The kinds that cross the link, with the body of each one's items and reports.
const (
	KindWorkspace Kind = "Workspace"                     // WorkspaceOrder down, WorkspaceFacts up
	KindSecret         = Kind(member.ReferenceSecret)    // Data down; reports have no body
	KindConfigMap      = Kind(member.ReferenceConfigMap) // Data down; reports have no body
	KindClaim          = Kind(member.ReferenceClaim)     // ClaimTemplate down, ClaimFacts up
	KindNode      Kind = "Node"                          // NodeFacts up
	// KindLocalStorage has member.AssignedLocalStorageSpec down and LocalStorageFacts up.
	KindLocalStorage Kind = "LocalStorage"
	// KindStorageCluster has member.AssignedStorageClusterSpec down and StorageClusterFacts up.
	KindStorageCluster Kind = "StorageCluster"
	// KindStorageGateway has member.AssignedStorageGatewaySpec down and StorageGatewayFacts up.
	KindStorageGateway Kind = "StorageGateway"
	// KindNodeStorage has NodeStorageFacts up, under the name of each node that offers local volumes.
	KindNodeStorage Kind = "NodeStorage"
	// KindActivity has ActivityFacts up, under the name and id of each workspace whose pod has been probed.
	KindActivity Kind = "Activity"
	// KindClosedNamespace is reported, with no body, for each namespace that the agent may not work in.
	KindClosedNamespace Kind = "ClosedNamespace"
	// KindStorageClass is reported, with no body, for each of the member's StorageClasses.
	KindStorageClass Kind = "StorageClass"
)

// ItemBody is the body of an item of some kind.
type ItemBody interface {
	WorkspaceOrder | Data | ClaimTemplate | member.AssignedLocalStorageSpec | member.AssignedStorageClusterSpec | member.AssignedStorageGatewaySpec
}

// ReportBody is the body of a report of some kind.
type ReportBody interface {
	WorkspaceFacts | ClaimFacts | NodeFacts | LocalStorageFacts | NodeStorageFacts | ActivityFacts | StorageClusterFacts | StorageGatewayFacts
}

// Decode reads the body of an item or a report.
func Decode[Body ItemBody | ReportBody](key Key, encoded json.RawMessage) (Body, error) {
	var body Body
	err := DecodeInto(key, encoded, &body)
	return body, err
}

// DecodeInto is Decode for a body that exists. What the encoding leaves out stays, also in its maps.
func DecodeInto[Body ItemBody | ReportBody](key Key, encoded json.RawMessage, body *Body) error {
	var err error
	// Data has no quantity, and its base64 would not survive the check.
	if _, isData := any(body).(*Data); !isData {
		err = operator.RefuseHugeNumbers[Body](encoded, unmarshal)
	}
	if err == nil {
		err = unmarshal(encoded, body)
	}
	if err != nil {
		return fmt.Errorf("decoding %s: %w", key, err)
	}
	return nil
}

// WithBody gives a report its body, and returns it.
func WithBody[Body ReportBody](report *Report, body Body) (*Report, error) {
	var err error
	if report.Body, err = json.Marshal(body); err != nil {
		return nil, fmt.Errorf("encoding %s: %w", report.Key, err)
	}
	return report, nil
}

// WorkspaceOrder says how a workspace is to run.
type WorkspaceOrder struct {
	// Spec replaces what the member holds. Without it the member keeps that, which is how a workspace
	// whose kind is broken stays as it is.
	Spec *member.AssignedWorkspaceSpec `json:"spec,omitempty"`
	// Copy replaces the member's spec.copy, with or without a Spec.
	Copy *member.HomeCopy `json:"copy,omitempty"`
	// Store lets the copy use the hub's store. The member keeps it in a Secret, not with the Spec.
	Store *StoreAccess `json:"store,omitempty"`
	// Pause, without a Spec, pauses what the member holds.
	Pause bool `json:"pause,omitempty"`
	// Generation tells one pause of an Async home from the next, so that neither gets the other's report.
	Generation int64 `json:"generation,omitempty"`
	// ReplacePods, without a Spec, restarts what the member holds.
	ReplacePods []types.UID `json:"replacePods,omitempty"`
	// Retain, in an order to delete, keeps the managed home. The order carries it because the member
	// may never have seen the spec that set it.
	Retain bool `json:"retain,omitempty"`
	// Moved, in an order to delete, erases the home whatever its spec retains: the files live on elsewhere.
	Moved bool `json:"moved,omitempty"`
}

// StoreAccess is one copy's credentials for one epoch.
type StoreAccess struct {
	Grant    string `json:"grant"`
	Password string `json:"password"`
}

// WorkspaceFacts is what a member knows of a workspace.
type WorkspaceFacts struct {
	Owner    string `json:"owner,omitempty"`
	Intent   string `json:"intent,omitempty"`
	Deleting bool   `json:"deleting,omitempty"`
	Origin   Origin `json:"origin,omitzero"`
	// Copy is the member's spec.copy.
	Copy *member.HomeCopy `json:"copy,omitempty"`
	// Generation is that of the member's copy. Status describes the report's revision only once its
	// ObservedGeneration is the same.
	Generation int64                          `json:"generation"`
	Status     member.AssignedWorkspaceStatus `json:"status,omitzero"`
}

// Origin is what a member knows of a workspace's own spec, for adopting it as an orphan.
type Origin struct {
	Kind    berth.ObjectName        `json:"kind,omitempty"`
	Options berth.WorkspaceOptions  `json:"options,omitzero"`
	Storage *berth.WorkspaceStorage `json:"storage,omitempty"`
	Paused  bool                    `json:"paused,omitempty"`
}

// Data is the content of a Secret or a ConfigMap.
type Data struct {
	Type   corev1.SecretType `json:"type,omitempty"`
	Text   map[string]string `json:"text,omitempty"`
	Binary map[string][]byte `json:"binary,omitempty"`
}

// DataOf returns the content of a Secret or a ConfigMap.
func DataOf(object client.Object) Data {
	switch typed := object.(type) {
	case *corev1.Secret:
		return Data{Type: typed.Type, Binary: typed.Data}
	case *corev1.ConfigMap:
		return Data{Text: typed.Data, Binary: typed.BinaryData}
	default:
		return Data{}
	}
}

// Object returns a nameless Secret or ConfigMap, as the kind says, with this content.
func (d Data) Object(kind Kind) client.Object {
	if kind == KindSecret {
		return &corev1.Secret{Type: d.Type, Data: d.Binary}
	}
	return &corev1.ConfigMap{Data: d.Text, BinaryData: d.Binary}
}

// ClaimTemplate is a claim to create if the member has none of that name.
type ClaimTemplate struct {
	Labels map[string]string                `json:"labels,omitempty"`
	Spec   corev1.PersistentVolumeClaimSpec `json:"spec"`
}

// ClaimFacts describes a claim in a namespace that the agent works in, whoever made it.
type ClaimFacts struct {
	Bound bool `json:"bound,omitempty"`
	// Nodes limits where the bound volume can be mounted.
	Nodes *corev1.NodeSelector `json:"nodes,omitempty"`
}

// NodeFacts describes a node.
type NodeFacts struct {
	// Usable is true if the node is ready and not cordoned.
	Usable      bool                `json:"usable,omitempty"`
	Labels      map[string]string   `json:"labels,omitempty"`
	Taints      []corev1.Taint      `json:"taints,omitempty"`
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// Others is what pods other than workspaces request. Workspaces report their own.
	Others corev1.ResourceList `json:"others,omitempty"`
	// Images are the largest that the node has pulled.
	Images []ImageHash `json:"images,omitempty"`
}

// LocalStorageFacts is what a member knows of a LocalStorage.
type LocalStorageFacts struct {
	Class    berth.LocalStorageClass `json:"class"`
	Deleting bool                    `json:"deleting,omitempty"`
	// Generation is as in [WorkspaceFacts].
	Generation int64                             `json:"generation"`
	Status     member.AssignedLocalStorageStatus `json:"status,omitzero"`
}

// NodeStorageFacts describes the room for local volumes on a node.
type NodeStorageFacts struct {
	// Free maps each class that the node offers to the size, in bytes, of the largest new volume that
	// it can take. Volumes that are still being made have been subtracted.
	Free map[string]int64 `json:"free,omitempty"`
}
