apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "berth-hub.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "berth-hub.metadata" . | nindent 2 }}
rules:
  # The hub's keys, and each member's key and invitation, and the secrets of stores and gateways.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, update, delete]
  # berth-hub-info.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update]
  # The list of replicas, and leader election, which also records an Event for each new leader.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-hub
  labels:
    {{- include "berth-hub.labels" . | nindent 4 }}
rules:
  - apiGroups: [berth.dev]
    resources: [workspaces, workspacekinds, workspaceoperations, workspacequotas, memberclusters, localstorages, storageclusters, storagegateways]
    verbs: [get, list, watch]
  # Finalizers and option redirects.
  - apiGroups: [berth.dev]
    resources: [workspaces, memberclusters, localstorages, storageclusters, storagegateways]
    verbs: [update, patch]
  - apiGroups: [berth.dev]
    resources: [workspaces/status, workspacekinds/status, workspaceoperations/status, workspacequotas/status, memberclusters/status, localstorages/status,
      storageclusters/status, storagegateways/status]
    verbs: [update, patch]
  # The policy berth-workspace-owner lets only owners and admins change a workspace.
  - apiGroups: [berth.dev]
    resources: [workspaces]
    verbs: [administer]
  # A Clone or an Undelete creates a workspace for the operation's owner.
  - apiGroups: [berth.dev]
    resources: [workspaces]
    verbs: [create]
  # A drain asks for moves, and operations are removed some time after they end.
  - apiGroups: [berth.dev]
    resources: [workspaceoperations]
    verbs: [create, delete]
  # What workspaces name is sent to their members.
  - apiGroups: [""]
    resources: [namespaces, secrets, configmaps, persistentvolumeclaims]
    verbs: [get, list, watch]
  # A claim template records the member that has the claim.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # Admission asks whether a workspace's author may read what it names, and the gateway who may enter.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # The hub puts its own CA into its webhook configurations.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [berth-hub]
    verbs: [get, list, watch, update, patch]
  # And into its APIService.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1alpha1.connect.berth.dev]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "berth-hub.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-hub}
subjects:
  - {kind: ServiceAccount, name: berth-hub, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-hub
  labels:
    {{- include "berth-hub.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-hub}
subjects:
  - {kind: ServiceAccount, name: berth-hub, namespace: {{ .Release.Namespace | quote }}}
