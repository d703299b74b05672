# A policy and not a webhook, so that it also covers deletes and metadata while the hub is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-workspace-owner
  labels:
    {{- include "berth-hub.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [berth.dev]
        apiVersions: ["*"]
        operations: [UPDATE, DELETE]
        resources: [workspaces]
  matchConditions:
    # These act on what an admin or the owner has already deleted.
    - name: not-kubernetes
      expression: >-
        !(request.userInfo.username in [
        'system:kube-controller-manager',
        'system:serviceaccount:kube-system:namespace-controller',
        'system:serviceaccount:kube-system:generic-garbage-collector'])
  validations:
    - expression: >-
        oldObject.spec.?owner.orValue('') == request.userInfo.username ||
        authorizer.group('berth.dev').resource('workspaces').namespace(oldObject.metadata.namespace).name(oldObject.metadata.name).check('administer').allowed()
      reason: Forbidden
      message: only a workspace's owner, or someone with the verb "administer" on workspaces, may change or delete it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-workspace-owner
  labels:
    {{- include "berth-hub.labels" . | nindent 4 }}
spec:
  policyName: berth-workspace-owner
  validationActions: [Deny]
