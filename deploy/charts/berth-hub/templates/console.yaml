{{- if include "berth-hub.console" . }}
{{- $roles := list }}
{{- $groups := list }}
{{- range .Values.console.namespaceRules }}
{{- $roles = concat $roles (.roles | default (list "berth-user")) }}
{{- $groups = append $groups .group }}
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-hub-console
  labels:
    {{- include "berth-hub.labels" . | nindent 4 }}
rules:
  # The console makes each request as its user.
  - apiGroups: [""]
    resources: [users, groups, serviceaccounts]
    verbs: [impersonate]
  # Their UID and extras, each of which is a resource of its own.
  - apiGroups: [authentication.k8s.io]
    resources: ["*"]
    verbs: [impersonate]
  # To find the namespaces in which a user may work.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [list, watch]
  {{- if $roles }}
  # What namespace rules make.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create, patch]
  - apiGroups: [berth.dev]
    resources: [workspacequotas]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: {{ uniq $roles | toJson }}
    verbs: [bind]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-hub-console
  labels:
    {{- include "berth-hub.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-hub-console}
subjects:
  - {kind: ServiceAccount, name: berth-hub, namespace: {{ .Release.Namespace | quote }}}
{{- if $groups }}
---
# Those who get a namespace must also see the kinds, which no binding in a namespace can allow.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-catalog-onboarded
  labels:
    {{- include "berth-hub.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-catalog}
subjects:
  {{- range uniq $groups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
{{- end }}
