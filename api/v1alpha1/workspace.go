package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Workspace is one person's environment, such as JupyterLab or a shell. The hub places it on a member
// cluster and reports its state here.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=ws,categories=berth
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:selectablefield:JSONPath=`.spec.kind`
// +kubebuilder:selectablefield:JSONPath=`.spec.owner`
// +kubebuilder:selectablefield:JSONPath=`.status.cluster`
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.kind`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.status.cluster`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Owner",type=string,JSONPath=`.spec.owner`,priority=1
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.status.url`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.stateMessage`,priority=1
type Workspace struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is what the owner asks for.
	// +required
	Spec WorkspaceSpec `json:"spec"`
	// status is what the hub last learned. Only the hub writes it.
	// +optional
	Status WorkspaceStatus `json:"status,omitzero"`
}

// WorkspaceList is a list of Workspaces.
//
// +kubebuilder:object:root=true
type WorkspaceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Workspace `json:"items"`
}

// WorkspaceSpec is what a workspace's owner asks for.
//
// +kubebuilder:validation:XValidation:rule="!has(self.storage) || !has(self.podTemplate) || !has(self.podTemplate.volumes) || !has(self.podTemplate.volumes.home)",message="set storage or podTemplate.volumes.home, not both"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.storage) || oldSelf.storage.type == 'Ephemeral' || (has(self.storage) && self.storage.type == oldSelf.storage.type)",message="storage.type cannot change once it is persistent, since that would strand the files"
// +kubebuilder:validation:XValidation:rule="!has(self.git) || has(self.storage) || (has(self.podTemplate) && has(self.podTemplate.volumes) && has(self.podTemplate.volumes.home))",message="git needs a home to clone into: set storage or podTemplate.volumes.home"
type WorkspaceSpec struct {
	// kind names the WorkspaceKind that the pod is built from. Immutable.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="kind is immutable"
	Kind ObjectName `json:"kind"`

	// displayName is a title for people. It has no effect on the pod.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	DisplayName string `json:"displayName,omitempty"`

	// owner is the user whom the workspace belongs to. Defaults to its creator; only an admin may set
	// or change it to someone else.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Owner string `json:"owner,omitempty"`

	// sharing names those who may enter besides the owner. They can do all that the owner can inside
	// the workspace, but cannot change it. If omitted, the workspace is private.
	// +optional
	Sharing Sharing `json:"sharing,omitzero"`

	// paused stops the pod and frees its room on the member. Claims are kept. Defaults to false.
	// +optional
	// +kubebuilder:default=false
	Paused bool `json:"paused,omitempty"`

	// deferUpdates keeps the chosen options when the kind redirects them. If false, the default, the
	// hub rewrites podTemplate.options to the redirects' targets while the workspace is paused.
	// +optional
	// +kubebuilder:default=false
	DeferUpdates bool `json:"deferUpdates,omitempty"`

	// podTemplate holds the owner's choices for the pod. Changing it replaces a running pod.
	// +optional
	PodTemplate WorkspacePodTemplate `json:"podTemplate,omitzero"`

	// storage asks for a home that Berth makes and removes, in place of podTemplate.volumes.home. If
	// both are omitted, the kind's storage is copied here when the workspace is created.
	// +optional
	Storage *WorkspaceStorage `json:"storage,omitempty"`

	// git is a repository to clone into the home before the workspace starts, once. A clone that fails
	// does not keep it from starting, and is tried again at the next start. It needs a home.
	// +optional
	Git *GitSource `json:"git,omitempty"`

	// placement limits the members that the scheduler may choose. A workspace whose member no
	// longer meets it is moved, if its home can be.
	// +optional
	Placement PlacementPolicy `json:"placement,omitzero"`

	// priority orders the workspaces that wait; higher goes first. Defaults to the kind's, and may exceed
	// that only up to the maxPriority of the namespace's WorkspaceQuota.
	// +optional
	Priority *Priority `json:"priority,omitempty"`
}

// Sharing names the people whom a workspace is shared with. Each also needs a role in its namespace.
type Sharing struct {
	// users are user names, as the hub's API server knows them.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=512
	Users []string `json:"users,omitempty"`

	// groups are group names, as the hub's API server knows them.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=512
	Groups []string `json:"groups,omitempty"`
}

// WorkspacePodTemplate holds the owner's choices for a workspace's pod.
type WorkspacePodTemplate struct {
	// options picks an image and a size from the kind's menus.
	// +optional
	Options WorkspaceOptions `json:"options,omitzero"`

	// podMetadata adds labels and annotations to the pod. Where the kind sets the same key, the
	// kind's value is used.
	// +optional
	PodMetadata PodMetadata `json:"podMetadata,omitzero"`

	// volumes mounts claims, Secrets and ConfigMaps of the workspace's namespace.
	// +optional
	Volumes WorkspaceVolumes `json:"volumes,omitzero"`

	// env adds variables to the main container. Values are not templates. A name that the kind's
	// extraEnv sets cannot be set here.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=256
	Env []corev1.EnvVar `json:"env,omitempty"`

	// bucket names one that a StorageCluster grants to the namespace. The main container gets its endpoint
	// and keys in the AWS_* variables, and the scheduler prefers a member that holds it.
	// +optional
	Bucket BucketName `json:"bucket,omitempty"`
}

// WorkspaceOptions is one pick from each of a kind's menus.
type WorkspaceOptions struct {
	// imageConfig is an id from the kind's image menu. Defaults to the menu's default.
	// +optional
	ImageConfig OptionID `json:"imageConfig,omitempty"`

	// podConfig is an id from the kind's size menu. Defaults to the menu's default.
	// +optional
	PodConfig OptionID `json:"podConfig,omitempty"`
}

// PodMetadata is labels and annotations for a workspace's pod. Keys under berth.dev are reserved.
type PodMetadata struct {
	// labels are added to the pod.
	// +optional
	// +kubebuilder:validation:MaxProperties=128
	Labels map[string]string `json:"labels,omitempty"`

	// annotations are added to the pod.
	// +optional
	// +kubebuilder:validation:MaxProperties=128
	Annotations map[string]string `json:"annotations,omitempty"`
}

// WorkspaceVolumes names the objects that a workspace mounts. A claim lives on one member and ties the
// workspace to it. Secrets and ConfigMaps are copied from the hub.
type WorkspaceVolumes struct {
	// home is a claim to mount at the kind's home path. Without it or spec.storage, nothing is
	// mounted there, and files are lost when the container stops.
	// +optional
	Home ObjectName `json:"home,omitempty"`

	// data lists further claims. One claim may appear at several paths.
	// +optional
	// +listType=map
	// +listMapKey=mountPath
	// +kubebuilder:validation:MaxItems=64
	Data []DataVolume `json:"data,omitempty"`

	// secrets lists Secrets to show as directories, with one file per key.
	// +optional
	// +listType=map
	// +listMapKey=mountPath
	// +kubebuilder:validation:MaxItems=64
	Secrets []SecretVolume `json:"secrets,omitempty"`

	// configMaps lists ConfigMaps to show as directories, with one file per key.
	// +optional
	// +listType=map
	// +listMapKey=mountPath
	// +kubebuilder:validation:MaxItems=64
	ConfigMaps []ConfigMapVolume `json:"configMaps,omitempty"`
}

// DataVolume mounts a claim.
type DataVolume struct {
	// pvcName names a claim in the workspace's namespace.
	// +required
	PVCName ObjectName `json:"pvcName"`

	// mountPath is where the claim appears in the main container.
	// +required
	MountPath MountPath `json:"mountPath"`

	// readOnly mounts the claim read-only. Defaults to false.
	// +optional
	// +kubebuilder:default=false
	ReadOnly bool `json:"readOnly,omitempty"`
}

// SecretVolume mounts a Secret.
type SecretVolume struct {
	// secretName names a Secret in the workspace's namespace that the workspace's author may read.
	// +required
	SecretName ObjectName `json:"secretName"`

	// mountPath is the directory in the main container.
	// +required
	MountPath MountPath `json:"mountPath"`

	// defaultMode is the files' mode as a decimal number. Defaults to 420, which is 0644.
	// +optional
	// +kubebuilder:default=420
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=511
	DefaultMode *int32 `json:"defaultMode,omitempty"`
}

// ConfigMapVolume mounts a ConfigMap.
type ConfigMapVolume struct {
	// configMapName names a ConfigMap in the workspace's namespace that the workspace's author may read.
	// +required
	ConfigMapName ObjectName `json:"configMapName"`

	// mountPath is the directory in the main container.
	// +required
	MountPath MountPath `json:"mountPath"`

	// defaultMode is the files' mode as a decimal number. Defaults to 420, which is 0644.
	// +optional
	// +kubebuilder:default=420
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=511
	DefaultMode *int32 `json:"defaultMode,omitempty"`
}

// PlacementPolicy limits the members that a workspace may run on.
type PlacementPolicy struct {
	// cluster pins the workspace to one MemberCluster. If omitted, the scheduler chooses.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Cluster string `json:"cluster,omitempty"`

	// clusterSelector picks MemberClusters by their labels. If omitted, all match.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// preferredClusters raise the score of some members. Defaults to the kind's. Changing it moves nothing.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	PreferredClusters []PreferredCluster `json:"preferredClusters,omitempty"`

	// strategy is Spread or Pack. Defaults to the kind's, then to Spread. Changing it moves nothing.
	// +optional
	Strategy PlacementStrategy `json:"strategy,omitempty"`

	// tolerations let the workspace onto members that have taints.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// failoverAfter restarts the workspace on another member, from its last snapshot, once its own has
	// been silent for this long, such as 2m. It needs an Async home in the hub's store. If omitted, the
	// workspace waits for its member.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('10s')",message="must be at least 10s"
	FailoverAfter *metav1.Duration `json:"failoverAfter,omitempty"`
}

// ObjectName is the name of a Kubernetes object.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
type ObjectName string

// MountPath is an absolute path in a container, other than the root.
//
// +kubebuilder:validation:MinLength=2
// +kubebuilder:validation:MaxLength=4096
// +kubebuilder:validation:Pattern=`^/[^/].*$`
type MountPath string

// OptionID identifies an entry of a kind's image or size menu.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=256
type OptionID string
