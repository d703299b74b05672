package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StorageGateway serves a StorageCluster by one protocol, on that cluster's member and with its image,
// network and placement. Deleting it removes no data.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=berth
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 40 && !self.metadata.name.contains('.')",message="the name has at most 40 characters and no dots"
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.storageCluster`
// +kubebuilder:printcolumn:name="Protocol",type=string,JSONPath=`.spec.protocol`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Endpoint",type=string,JSONPath=`.status.endpoint`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="External",type=string,JSONPath=`.status.externalEndpoint`,priority=1
// +kubebuilder:printcolumn:name="Lag",type=integer,JSONPath=`.status.lagSeconds`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.stateMessage`,priority=1
type StorageGateway struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says what is served, and how.
	// +required
	Spec StorageGatewaySpec `json:"spec"`
	// status is what its member last said. Only the hub writes it.
	// +optional
	Status StorageGatewayStatus `json:"status,omitzero"`
}

// StorageGatewayList is a list of StorageGateways.
//
// +kubebuilder:object:root=true
type StorageGatewayList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []StorageGateway `json:"items"`
}

// StorageProtocol is what a gateway speaks.
//
// +kubebuilder:validation:Enum=S3;SiteLink;NFS;S3X;ISCSI;Swift
type StorageProtocol string

// The protocols of gateways.
const (
	ProtocolS3       StorageProtocol = "S3"
	ProtocolSiteLink StorageProtocol = "SiteLink"
	ProtocolNFS      StorageProtocol = "NFS"
	ProtocolS3X      StorageProtocol = "S3X"
	ProtocolISCSI    StorageProtocol = "ISCSI"
	ProtocolSwift    StorageProtocol = "Swift"
)

// StorageGatewaySpec says what a gateway serves, and how.
//
// +kubebuilder:validation:XValidation:rule="(self.protocol == 'SiteLink') == has(self.siteLink)",message="the protocol SiteLink, and no other, needs siteLink"
// +kubebuilder:validation:XValidation:rule="(self.protocol == 'NFS') == has(self.nfs)",message="the protocol NFS, and no other, needs nfs"
// +kubebuilder:validation:XValidation:rule="(self.protocol == 'ISCSI') == has(self.iscsi)",message="the protocol ISCSI, and no other, needs iscsi"
// +kubebuilder:validation:XValidation:rule="has(self.bucket) || self.protocol in ['S3', 'S3X', 'Swift']",message="SiteLink, NFS and ISCSI need a bucket"
// +kubebuilder:validation:XValidation:rule="has(self.bucket) == has(oldSelf.bucket) && (!has(self.bucket) || self.bucket == oldSelf.bucket)",message="bucket is immutable"
// +kubebuilder:validation:XValidation:rule="!has(self.tls) || self.protocol in ['S3', 'S3X', 'Swift']",message="only S3, S3X and Swift take tls"
// +kubebuilder:validation:XValidation:rule="self.instances <= 1 || self.protocol in ['S3', 'Swift']",message="only S3 and Swift can have more than one instance"
// +kubebuilder:validation:XValidation:rule="!has(self.siteLink) || (!has(self.service) && !has(self.port))",message="a SiteLink has no service or port"
// +kubebuilder:validation:XValidation:rule="!has(self.siteLink) || self.siteLink.remote != self.storageCluster",message="a SiteLink cannot lead to its own StorageCluster"
type StorageGatewaySpec struct {
	// storageCluster names the store. The gateway waits for it. Immutable.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="storageCluster is immutable"
	StorageCluster StorageClusterName `json:"storageCluster"`

	// protocol is S3, SiteLink, NFS, S3X, ISCSI or Swift. Immutable.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="protocol is immutable"
	Protocol StorageProtocol `json:"protocol"`

	// bucket is the one of the store's buckets that is served. Without it S3, S3X and Swift serve all. Immutable.
	// +optional
	Bucket BucketName `json:"bucket,omitempty"`

	// instances is the number of pods. Defaults to 1, and 0 stops the gateway.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=32
	Instances *int32 `json:"instances,omitempty"`

	// port defaults to the protocol's.
	// +optional
	// +kubebuilder:validation:Minimum=1024
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`

	// service lets clients outside the member reach the gateway.
	// +optional
	Service *StorageService `json:"service,omitempty"`

	// tls serves HTTPS.
	// +optional
	TLS *GatewayTLS `json:"tls,omitempty"`

	// resources default to the StorageCluster's for gateways.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`

	// +optional
	SiteLink *SiteLink `json:"siteLink,omitempty"`
	// +optional
	NFS *NFSExport `json:"nfs,omitempty"`
	// +optional
	ISCSI *ISCSIDisk `json:"iscsi,omitempty"`
}

// StorageClusterName is the name of a StorageCluster.
//
// +kubebuilder:validation:MaxLength=28
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
type StorageClusterName string

// GatewayTLS names a gateway's certificate.
type GatewayTLS struct {
	// secretName names a Secret of the type kubernetes.io/tls in the hub's own namespace. It is copied to
	// the member, and the gateway restarts when it changes.
	// +required
	SecretName ObjectName `json:"secretName"`
}

// SiteLink replicates a bucket between two stores.
type SiteLink struct {
	// remote names the other StorageCluster, which must list the bucket too. Immutable.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="remote is immutable"
	Remote StorageClusterName `json:"remote"`

	// direction is Send, the default, Receive or Both.
	// +optional
	// +kubebuilder:default=Send
	Direction LinkDirection `json:"direction,omitempty"`

	// route is Relayed, the default, to go through the hub, or Direct for the remote's linkService.
	// +optional
	// +kubebuilder:default=Relayed
	Route LinkRoute `json:"route,omitempty"`
}

// LinkDirection says which way a SiteLink copies.
//
// +kubebuilder:validation:Enum=Send;Receive;Both
type LinkDirection string

// The directions of a SiteLink.
const (
	LinkSend    LinkDirection = "Send"
	LinkReceive LinkDirection = "Receive"
	LinkBoth    LinkDirection = "Both"
)

// LinkRoute says how a SiteLink reaches its remote.
//
// +kubebuilder:validation:Enum=Relayed;Direct
type LinkRoute string

// The routes of a SiteLink.
const (
	LinkRelayed LinkRoute = "Relayed"
	LinkDirect  LinkRoute = "Direct"
)

// NFSExport says who may mount a bucket.
type NFSExport struct {
	// clients are addresses or CIDR ranges. No other address gets a connection.
	// +required
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=43
	// +kubebuilder:validation:items:XValidation:rule="isIP(self) || isCIDR(self)",message="must be an address or a CIDR range"
	Clients []string `json:"clients"`

	// readOnly refuses writes. Defaults to false.
	// +optional
	ReadOnly bool `json:"readOnly,omitempty"`
}

// ISCSIDisk is a disk that is kept as the file NAME.img in a bucket.
type ISCSIDisk struct {
	// size is from 1Mi to 1Ti, and can grow. A file that is larger already keeps its size.
	// +required
	Size resource.Quantity `json:"size"`
}

// StorageGatewayStatus is what the hub last learned of a gateway.
type StorageGatewayStatus struct {
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions holds Ready.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// member is the one that the gateway has been sent to.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Member string `json:"member,omitempty"`

	// credentials is the Secret, on the hub, with the keys username and password. NFS and SiteLink have none.
	// +optional
	Credentials *corev1.SecretReference `json:"credentials,omitempty"`

	StorageGatewaySummary `json:",inline"`
}

// StorageGatewaySummary is what a member says of a gateway.
type StorageGatewaySummary struct {
	StorageCondition `json:",inline"`

	// endpoint is the gateway's URL within its member, and externalEndpoint that from outside.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Endpoint string `json:"endpoint,omitempty"`
	// +optional
	// +kubebuilder:validation:MaxLength=512
	ExternalEndpoint string `json:"externalEndpoint,omitempty"`

	// readyInstances counts the pods that serve.
	// +optional
	ReadyInstances int32 `json:"readyInstances,omitempty"`

	// lagSeconds is roughly how far a SiteLink is behind. It is 0 within ten seconds, and absent while unknown.
	// +optional
	LagSeconds *int64 `json:"lagSeconds,omitempty"`
}
