// Package v1alpha1 holds the member.berth.dev kinds, in which an agent keeps what the hub has assigned
// to its cluster, so that the cluster runs on without the hub.
//
// +kubebuilder:object:generate=true
// +groupName=member.berth.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "member.berth.dev", Version: "v1alpha1"}

// AddToScheme registers this API's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&AssignedWorkspace{}, &AssignedWorkspaceList{},
		&AssignedLocalStorage{}, &AssignedLocalStorageList{},
		&AssignedStorageCluster{}, &AssignedStorageClusterList{},
		&AssignedStorageGateway{}, &AssignedStorageGatewayList{},
		&LocalVolume{}, &LocalVolumeList{},
		&LocalNode{}, &LocalNodeList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
