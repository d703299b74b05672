# Roles for people. The chart binds only berth-catalog, to the groups of namespace rules.
# Bound in a namespace, a role gives nothing that is cluster-scoped.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-catalog
  labels:
    {{- include "berth-hub.labels" . | nindent 4 }}
rules:
  - apiGroups: [berth.dev]
    resources: [workspacekinds, memberclusters, localstorages, storageclusters, storagegateways]
    verbs: [get, list, watch]
---
# Apart from berth-admin, so that a team's own admin cannot raise the team's limits.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-quota-admin
  labels:
    {{- include "berth-hub.labels" . | nindent 4 }}
rules:
  - apiGroups: [berth.dev]
    resources: [workspacequotas]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- range $role := list "viewer" "user" "admin" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-{{ $role }}
  labels:
    {{- include "berth-hub.labels" $ | nindent 4 }}
rules:
  - apiGroups: [berth.dev]
    resources: [workspaces, workspaceoperations, workspacequotas, workspacekinds, memberclusters, localstorages, storageclusters, storagegateways]
    verbs: [get, list, watch]
  - apiGroups: [connect.berth.dev]
    resources: [workspaces/explanation]
    verbs: [get, create]
  - apiGroups: [connect.berth.dev]
    resources: [consolelinks]
    verbs: [create]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [list]
  # Claims on the hub are templates, which workspaces may name.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list]
  {{- if ne $role "viewer" }}
  # Admission narrows changes to the user's own workspaces, and the hub narrows entry to those and shared ones.
  - apiGroups: [berth.dev]
    resources: [workspaces]
    verbs: [create, update, patch, delete]
  - apiGroups: [berth.dev]
    resources: [workspaceoperations]
    verbs: [create, delete]
  - apiGroups: [connect.berth.dev]
    resources: [workspaces/proxy, workspaces/exec, workspaces/log]
    verbs: [get]
  - apiGroups: [connect.berth.dev]
    resources: [workspaces/link]
    verbs: [create]
  {{- end }}
  {{- if eq $role "admin" }}
  - apiGroups: [berth.dev]
    resources: [workspaces]
    verbs: [administer]
  - apiGroups: [berth.dev]
    resources: [workspaces, workspaceoperations, workspacekinds, memberclusters, localstorages, storageclusters, storagegateways]
    verbs: [create, update, patch, delete, deletecollection]
  {{- end }}
{{- end }}
