{{- if .Values.localStorage.enabled }}
# The node daemons and their rights outlive the release: they mount volumes again after a node restarts.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-node
  namespace: berth-storage
  annotations: {helm.sh/resource-policy: keep}
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-node
  annotations: {helm.sh/resource-policy: keep}
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
rules:
  - apiGroups: [member.berth.dev]
    resources: [localvolumes, localnodes]
    verbs: [get, list, watch]
  - apiGroups: [member.berth.dev]
    resources: [localvolumes/status, localnodes/status]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-node
  annotations: {helm.sh/resource-policy: keep}
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-node}
subjects:
  - {kind: ServiceAccount, name: berth-node, namespace: berth-storage}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-agent
  namespace: berth-storage
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-agent
  namespace: berth-storage
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-agent}
subjects:
  - {kind: ServiceAccount, name: berth-agent, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-agent-local-storage
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
rules:
  - apiGroups: [member.berth.dev]
    resources: [localvolumes, localnodes]
    verbs: [create, patch, delete]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [create, patch, delete]
  # A claim's selected node, and its capacity once it has grown.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumeclaims/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-agent-local-storage
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-agent-local-storage}
subjects:
  - {kind: ServiceAccount, name: berth-agent, namespace: {{ .Release.Namespace | quote }}}
{{- if .Values.admissionPolicy.enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-agent-local-storage
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["", storage.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [persistentvolumes, storageclasses]
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:berth-agent'
  variables:
    - name: subject
      expression: "request.operation == 'CREATE' ? object : oldObject"
  validations:
    - expression: >-
        (request.resource.resource == 'storageclasses' ? variables.subject.provisioner :
        variables.subject.metadata.?annotations[?'pv.kubernetes.io/provisioned-by'].orValue('')) == 'berth.dev/local'
      reason: Forbidden
      message: the agent may write only the classes and volumes of the provisioner berth.dev/local
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-agent-local-storage
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
spec:
  policyName: berth-agent-local-storage
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-node
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [member.berth.dev]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [localvolumes/status, localnodes/status]
  matchConditions:
    - name: daemon
      expression: request.userInfo.username == 'system:serviceaccount:berth-storage:berth-node'
  validations:
    # The token of a pod names the pod's node.
    - expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]).all(node, node == oldObject.spec.node)
      reason: Forbidden
      message: a node daemon may report only on its own node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-node
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
spec:
  policyName: berth-node
  validationActions: [Deny]
{{- end }}
{{- end }}
