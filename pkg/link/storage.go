package link

import member "github.com/berth-project/berth/api/member/v1alpha1"

// RelayPath is where the hub's port takes a WebSocket to a SiteLink's remote store. The link's name, a slash
// and a filer's port follow it.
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
