{{- if .Values.admissionPolicy.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-agent
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    # Every namespaced resource that the ClusterRole berth-agent can write, and namespaces themselves.
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [namespaces, pods, persistentvolumeclaims, secrets, configmaps, services, serviceaccounts]
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CONNECT]
        resources: [pods/exec, pods/portforward]
      - apiGroups: [apps]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [statefulsets]
      - apiGroups: [networking.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [networkpolicies]
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [rolebindings]
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:berth-agent'
  variables:
    - name: isNamespace
      expression: request.resource.resource == 'namespaces'
    # An existing namespace is judged by the labels that it had, so the agent cannot let itself in.
    - name: managed
      expression: >-
        (!variables.isNamespace ? dyn(namespaceObject) : request.operation == 'CREATE' ? object : oldObject)
        .metadata.?labels[?'berth.dev/managed'].orValue('') == 'true'
    # A provisioner gives a node back to the scheduler on an unbound claim in any namespace.
    - name: changesOnlySelectedNode
      expression: >-
        request.resource.resource == 'persistentvolumeclaims' && request.operation == 'UPDATE' &&
        !has(oldObject.spec.volumeName) && object.spec == oldObject.spec &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        [object, oldObject].all(claim, claim.metadata.?annotations.orValue({}).all(key,
          key == 'volume.kubernetes.io/selected-node' ||
          object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key]))
  validations:
    - expression: variables.managed || variables.changesOnlySelectedNode || (!variables.isNamespace && request.namespace == '{{ .Release.Namespace }}')
      reason: Forbidden
      messageExpression: >-
        'namespace ' + (variables.isNamespace ? request.name : request.namespace) +
        ' lacks the label berth.dev/managed=true, which only an admin of this cluster may add'
    - expression: request.operation != 'CONNECT' || request.subResource == 'portforward' || (variables.managed && request.name.startsWith('ws-'))
      reason: Forbidden
      message: the agent may run commands only in the pods of workspaces
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-agent
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
spec:
  policyName: berth-agent
  validationActions: [Deny]
  # The policy allows every write in Berth's namespaces, so the API server is spared evaluating it there.
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: berth.dev/managed, operator: NotIn, values: ["true"]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-agent-everywhere
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
spec:
  policyName: berth-agent
  validationActions: [Deny]
  # Whatever a namespace's labels are, or are about to become.
  matchResources:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: ["*"]
        resources: [namespaces, pods/exec]
{{- end }}
