# What the agent needs for managed homes, beyond the ClusterRole berth-agent.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-agent-homes
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
rules:
  # It records homes on their claims, and grows and deletes its own.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [patch, delete]
  # Pods of its own save a home that has stopped, and pull images ahead of a move.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  # A Job erases a Common home.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-agent-homes
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-agent-homes}
subjects:
  - {kind: ServiceAccount, name: berth-agent, namespace: {{ .Release.Namespace | quote }}}
{{- if .Values.admissionPolicy.enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-agent-homes
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [batch]
        apiVersions: ["*"]
        operations: [CREATE, DELETE]
        resources: [jobs]
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [persistentvolumeclaims]
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:berth-agent'
  validations:
    - expression: dyn(namespaceObject).metadata.?labels[?'berth.dev/managed'].orValue('') == 'true'
      reason: Forbidden
      messageExpression: >-
        'namespace ' + request.namespace + ' lacks the label berth.dev/managed=true, which only an admin of this cluster may add'
    - expression: request.resource.resource == 'jobs' || oldObject.metadata.?labels[?'berth.dev/internal'].hasValue()
      reason: Forbidden
      message: the agent deletes only claims with the label berth.dev/internal
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-agent-homes
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
spec:
  policyName: berth-agent-homes
  validationActions: [Deny]
{{- end }}
