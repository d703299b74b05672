{{- if .Values.storageClusters.enabled }}
# What the agent needs for StorageClusters and their gateways, beyond its other roles.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-agent-stores
  namespace: berth-storage
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, create, update, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-agent-stores
  namespace: berth-storage
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-agent-stores}
subjects:
  - {kind: ServiceAccount, name: berth-agent, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-agent-stores
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-agent-stores
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-agent-stores}
subjects:
  - {kind: ServiceAccount, name: berth-agent, namespace: {{ .Release.Namespace | quote }}}
{{- if .Values.admissionPolicy.enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-agent-stores
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [nodes]
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:berth-agent'
  validations:
    - expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        [object, oldObject].all(node, node.metadata.?labels.orValue({}).all(key,
          key.startsWith('storage.berth.dev/') || object.metadata.?labels[?key] == oldObject.metadata.?labels[?key]))
      reason: Forbidden
      message: of a node, the agent may change only the labels under storage.berth.dev/
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-agent-stores
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
spec:
  policyName: berth-agent-stores
  validationActions: [Deny]
{{- end }}
{{- end }}
