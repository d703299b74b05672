apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "berth-agent.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "berth-agent.metadata" . | nindent 2 }}
rules:
  # The join token, the agent's identity and berth-agent-status.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, create, update]
  # Leader election, which also records an Event for each new leader.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
# RBAC cannot select namespaces by label, so the admission policy berth-agent narrows these writes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-agent
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
rules:
  # Capacity, and the reasons why a pod is stuck.
  - apiGroups: [""]
    resources: [nodes, pods, events, persistentvolumes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create, patch]
  # A restart replaces the pod.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete, patch]
  # berth logs, and SSH and activity probes. An API server checks an exec over a WebSocket as a get.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  {{- if .Values.hosted }}
  # The only way to pods from outside the cluster.
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
  {{- end }}
  # Claim templates. Homes and local volumes have roles of their own.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create]
  # The objects that make up a workspace.
  - apiGroups: [""]
    resources: [secrets, configmaps, services, serviceaccounts]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [member.berth.dev]
    resources: [assignedworkspaces]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [member.berth.dev]
    resources: [assignedworkspaces/status, assignedworkspaces/finalizers]
    verbs: [update, patch]
  # Enough to say why a LocalStorage or a store does not run. Other roles let them run.
  - apiGroups: [member.berth.dev]
    resources: [assignedlocalstorages, assignedstorageclusters, assignedstoragegateways]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [member.berth.dev]
    resources: [assignedlocalstorages/status, assignedstorageclusters/status, assignedstoragegateways/status]
    verbs: [update, patch]
  - apiGroups: [member.berth.dev]
    resources: [localvolumes, localnodes]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  {{- /* An empty resourceNames would mean every role. */}}
  {{- with .Values.bindableClusterRoles }}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: {{ toJson . }}
    verbs: [bind]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "berth-agent.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-agent}
subjects:
  - {kind: ServiceAccount, name: berth-agent, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-agent
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-agent}
subjects:
  - {kind: ServiceAccount, name: berth-agent, namespace: {{ .Release.Namespace | quote }}}
