// Package v1alpha1 holds the berth.dev kinds, which people write on the hub.
//
// +kubebuilder:object:generate=true
// +groupName=berth.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "berth.dev", Version: "v1alpha1"}

// AddToScheme registers this API's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Workspace{}, &WorkspaceList{},
		&WorkspaceKind{}, &WorkspaceKindList{},
		&WorkspaceOperation{}, &WorkspaceOperationList{},
		&WorkspaceQuota{}, &WorkspaceQuotaList{},
		&MemberCluster{}, &MemberClusterList{},
		&LocalStorage{}, &LocalStorageList{},
		&StorageCluster{}, &StorageClusterList{},
		&StorageGateway{}, &StorageGatewayList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
