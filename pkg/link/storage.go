package link

import member "github.com/berth-project/berth/api/member/v1alpha1"

// RelayPath, followed by a SiteLink's name, a slash and a filer's port, is where the hub's port takes a
// WebSocket to the link's remote store.
const RelayPath = "/link/relay/"

// StorageClusterFacts is what a member knows of a StorageCluster.
type StorageClusterFacts struct {
	Deleting bool `json:"deleting,omitempty"`
	// Generation is as in [WorkspaceFacts].
	Generation int64                               `json:"generation"`
	Status     member.AssignedStorageClusterStatus `json:"status,omitzero"`
}

// StorageGatewayFacts is what a member knows of a StorageGateway.
type StorageGatewayFacts struct {
	Deleting bool `json:"deleting,omitempty"`
	// Generation is as in [WorkspaceFacts].
	Generation int64                               `json:"generation"`
	Status     member.AssignedStorageGatewayStatus `json:"status,omitzero"`
}
