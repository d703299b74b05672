package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StorageCluster is a distributed store, SeaweedFS, on one member. StorageGateways serve it. Deleting it
// waits while gateways or homes depend on it, and keeps its data unless reclaimPolicy is Delete.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=berth
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 28 && !self.metadata.name.contains('.')",message="the name has at most 28 characters and no dots"
// +kubebuilder:printcolumn:name="Member",type=string,JSONPath=`.spec.member`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Used",type=string,JSONPath=`.status.used`
// +kubebuilder:printcolumn:name="Capacity",type=string,JSONPath=`.status.capacity`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.stateMessage`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type StorageCluster struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says where the store runs, and on which disks.
	// +required
	Spec StorageClusterSpec `json:"spec"`
	// status is what its member last said. Only the hub writes it.
	// +optional
	Status StorageClusterStatus `json:"status,omitzero"`
}

// StorageClusterList is a list of StorageClusters.
//
// +kubebuilder:object:root=true
type StorageClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []StorageCluster `json:"items"`
}

// StorageClusterSpec says where a store runs, and on which disks.
//
// +kubebuilder:validation:XValidation:rule="(has(self.allNodes) && self.allNodes) != has(self.nodes)",message="set either allNodes or nodes"
// +kubebuilder:validation:XValidation:rule="has(self.disks) || (has(self.nodes) && self.nodes.all(n, has(n.disks)))",message="set disks, or give each of the nodes its own"
// +kubebuilder:validation:XValidation:rule="!has(self.nodes) || self.nodes.size() >= self.copies",message="there are fewer nodes than copies"
type StorageClusterSpec struct {
	// member names the MemberCluster that runs the store. Immutable.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="member is immutable"
	Member string `json:"member"`

	// reclaimPolicy is Retain, the default, to keep the data when the StorageCluster is deleted, or Delete to erase it.
	// +optional
	// +kubebuilder:default=Retain
	// +kubebuilder:validation:Enum=Delete;Retain
	ReclaimPolicy corev1.PersistentVolumeReclaimPolicy `json:"reclaimPolicy,omitempty"`

	StorageClusterSettings `json:",inline"`
}

// StorageClusterSettings say what a StorageCluster is on its member.
type StorageClusterSettings struct {
	// allNodes runs a volume server on every node that placement allows, up to 128.
	// +optional
	AllNodes bool `json:"allNodes,omitempty"`

	// nodes lists the nodes that run one. The data of a node that is taken out is moved first.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=128
	Nodes []StorageNode `json:"nodes,omitempty"`

	// lostNodes gives up the data on these nodes: they leave without its being moved.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=128
	LostNodes []ObjectName `json:"lostNodes,omitempty"`

	// disks are used on each node that has none of its own. A disk that has been used stays until its node leaves.
	// +optional
	Disks *StorageDisks `json:"disks,omitempty"`

	// metadata says where the masters and the filer keep their state, which includes every file's name. Immutable.
	// +optional
	// +kubebuilder:default={}
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="metadata is immutable"
	Metadata StorageMetadata `json:"metadata,omitzero"`

	// masters is 1, the default, or 3. Immutable.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Enum=1;3
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="masters is immutable"
	Masters int32 `json:"masters,omitempty"`

	// copies is how many nodes hold each piece of data. Defaults to 1. Immutable.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=3
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="copies is immutable"
	Copies int32 `json:"copies,omitempty"`

	// placement limits the nodes of the store and of its gateways.
	// +optional
	Placement StoragePlacement `json:"placement,omitzero"`

	// profile is Small, the default, or Large. It sets the size of volumes and the default resources.
	// +optional
	// +kubebuilder:default=Small
	Profile StorageProfile `json:"profile,omitempty"`

	// resources replace those of the profile.
	// +optional
	Resources StorageResources `json:"resources,omitzero"`

	// network puts the store and its gateways on the nodes' own network.
	// +optional
	Network StorageNetwork `json:"network,omitzero"`

	// image has SeaweedFS. Defaults to the agent's choice. A change restarts one server at a time.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^\S+$`
	Image string `json:"image,omitempty"`

	// buckets are made if they are missing. Taking one out ends its grants, and keeps its objects.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	Buckets []Bucket `json:"buckets,omitempty"`

	// linkService lets SiteLinks of other members reach the store directly. It admits only their certificates.
	// +optional
	LinkService *StorageService `json:"linkService,omitempty"`

	// timeoutSeconds is how long creating or changing the store may take before it shows Error, and goes
	// on trying. Defaults to 300 for creating and 3600 for a change.
	// +optional
	// +kubebuilder:validation:Minimum=1
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`
}

// StorageNode is a node that runs a volume server.
type StorageNode struct {
	// name is the Node's.
	// +required
	Name ObjectName `json:"name"`

	// disks replace the StorageCluster's on this node.
	// +optional
	Disks *StorageDisks `json:"disks,omitempty"`
}

// StorageDisks say where a volume server keeps data.
//
// +kubebuilder:validation:XValidation:rule="has(self.directories) || has(self.devices) || (has(self.allDevices) && self.allDevices) || has(self.claim)",message="set directories, devices, allDevices or claim"
type StorageDisks struct {
	// directories are on the node. Each gets a subdirectory with the StorageCluster's name.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	Directories []HostPath `json:"directories,omitempty"`

	// devices are block devices, such as /dev/disk/by-id/NAME. One is formatted only if every byte of it is zero.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Devices []DevicePath `json:"devices,omitempty"`

	// allDevices takes every such disk of the node. Only one StorageCluster of a member may set it.
	// +optional
	AllDevices bool `json:"allDevices,omitempty"`

	// claim gives each volume server a PersistentVolumeClaim.
	// +optional
	Claim *StorageClaim `json:"claim,omitempty"`
}

// HostPath is an absolute path on a node.
//
// +kubebuilder:validation:MaxLength=255
// +kubebuilder:validation:Pattern=`^(/[-_a-zA-Z0-9][-._a-zA-Z0-9]*)+$`
type HostPath string

// DevicePath is a path under /dev.
//
// +kubebuilder:validation:MaxLength=255
// +kubebuilder:validation:Pattern=`^/dev(/[-_a-zA-Z0-9][-._:a-zA-Z0-9]*)+$`
type DevicePath string

// StorageClaim describes the claims that a store makes.
type StorageClaim struct {
	// storageClassName defaults to the member's. A change applies to new claims. Immutable under metadata.
	// +optional
	StorageClassName ObjectName `json:"storageClassName,omitempty"`

	// size can grow, if the class allows. Immutable under metadata.
	// +required
	Size resource.Quantity `json:"size"`
}

// StorageMetadata says where the masters and the filer keep their state.
type StorageMetadata struct {
	// directory is on the store's nodes, and is copied when its node leaves. Defaults to /var/lib/berth-storage.
	// +optional
	// +kubebuilder:default=/var/lib/berth-storage
	Directory HostPath `json:"directory,omitempty"`

	// claim gives each of them a PersistentVolumeClaim instead.
	// +optional
	Claim *StorageClaim `json:"claim,omitempty"`
}

// StoragePlacement limits the nodes that a store uses.
type StoragePlacement struct {
	// nodeSelector must match a node's labels. If omitted, all nodes do.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// tolerations let the store onto nodes that have taints.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// StorageProfile suits a store to the size of its disks.
//
// +kubebuilder:validation:Enum=Small;Large
type StorageProfile string

// The profiles of a store.
const (
	StorageProfileSmall StorageProfile = "Small"
	StorageProfileLarge StorageProfile = "Large"
)

// StorageResources are those of each sort of a store's pods.
type StorageResources struct {
	// +optional
	Master *corev1.ResourceRequirements `json:"master,omitempty"`
	// +optional
	VolumeServer *corev1.ResourceRequirements `json:"volumeServer,omitempty"`
	// +optional
	Filer *corev1.ResourceRequirements `json:"filer,omitempty"`
	// gateway is for StorageGateways that set none.
	// +optional
	Gateway *corev1.ResourceRequirements `json:"gateway,omitempty"`
}

// StorageNetwork says which network a store uses.
//
// +kubebuilder:validation:XValidation:rule="!has(self.interface) || (has(self.hostNetwork) && self.hostNetwork)",message="interface needs hostNetwork"
type StorageNetwork struct {
	// hostNetwork uses the nodes' own addresses and ports, so only one such store fits on a node.
	// +optional
	HostNetwork bool `json:"hostNetwork,omitempty"`

	// interface carries the volume servers' data. Defaults to that of the node's address.
	// +optional
	// +kubebuilder:validation:MaxLength=15
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9][-._a-zA-Z0-9]*$`
	Interface string `json:"interface,omitempty"`
}

// Bucket is a bucket, and who may use it.
type Bucket struct {
	// name is the bucket's. Buckets of one name in several stores count as copies of each other.
	// +required
	Name BucketName `json:"name"`

	// grants let the workspaces of these namespaces name the bucket.
	// +optional
	// +listType=map
	// +listMapKey=namespace
	// +kubebuilder:validation:MaxItems=64
	Grants []BucketGrant `json:"grants,omitempty"`
}

// BucketName is the name of a bucket. SeaweedFS routes a few names elsewhere, and berth-NAME is Berth's own.
//
// +kubebuilder:validation:MinLength=3
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[a-z0-9][-a-z0-9]*[a-z0-9]$`
// +kubebuilder:validation:XValidation:rule="!self.startsWith('berth-') && !self.startsWith('xn--') && !self.endsWith('-s3alias') && !(self in ['buckets', 'namespaces', 'tables', 'tag', 'get-table', 'status', 'healthz'])",message="this bucket name is reserved"
type BucketName string

// BucketGrant opens a bucket to a namespace.
type BucketGrant struct {
	// namespace is one of the hub's.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace"`

	// readOnly refuses writes. Defaults to false.
	// +optional
	ReadOnly bool `json:"readOnly,omitempty"`
}

// StorageService says how clients outside a member reach a store or a gateway.
type StorageService struct {
	// type is that of the Service on the member. Defaults to ClusterIP.
	// +optional
	// +kubebuilder:default=ClusterIP
	// +kubebuilder:validation:Enum=ClusterIP;NodePort;LoadBalancer
	Type corev1.ServiceType `json:"type,omitempty"`

	// host is the name or address by which they reach it. Defaults to the load balancer's, or a node's.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9:]([-.:a-zA-Z0-9]*[a-zA-Z0-9])?$`
	Host string `json:"host,omitempty"`

	// annotations go on the Service.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Annotations map[string]string `json:"annotations,omitempty"`
}

// ClaimsAllDevices reports whether the store takes every blank disk of any of its nodes.
func (s *StorageClusterSettings) ClaimsAllDevices() bool {
	for _, node := range s.Nodes {
		if node.Disks != nil && node.Disks.AllDevices {
			return true
		}
	}
	return s.Disks != nil && s.Disks.AllDevices
}

// Bucket returns the bucket of that name, or nil if the store lists none.
func (s *StorageClusterSettings) Bucket(name BucketName) *Bucket {
	for i := range s.Buckets {
		if s.Buckets[i].Name == name {
			return &s.Buckets[i]
		}
	}
	return nil
}
