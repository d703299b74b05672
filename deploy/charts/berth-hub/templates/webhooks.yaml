# The hub sets each caBundle itself. Updates that leave spec alone, and deletes of all but kinds and users' moves,
# never call it, so finalizers can be removed while it is down.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: berth-hub
  labels:
    app.kubernetes.io/name: berth-hub
webhooks:
  - name: workspaces.mutate.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service:
        name: berth-hub-webhook
        namespace: {{ printf "%q" .Release.Namespace }}
        port: 443
        path: /mutate/workspaces
    rules:
      - apiGroups: [berth.dev]
        apiVersions: [v1alpha1]
        resources: [workspaces]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchConditions:
      - name: spec-changes
        expression: request.operation != 'UPDATE' || object.?spec != oldObject.?spec
  - name: workspaceoperations.mutate.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service:
        name: berth-hub-webhook
        namespace: {{ printf "%q" .Release.Namespace }}
        port: 443
        path: /mutate/workspaceoperations
    rules:
      - apiGroups: [berth.dev]
        apiVersions: [v1alpha1]
        resources: [workspaceoperations]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchConditions:
      - name: spec-changes
        expression: request.operation != 'UPDATE' || object.?spec != oldObject.?spec
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: berth-hub
  labels:
    app.kubernetes.io/name: berth-hub
webhooks:
  - name: workspaces.validate.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service:
        name: berth-hub-webhook
        namespace: {{ printf "%q" .Release.Namespace }}
        port: 443
        path: /validate/workspaces
    rules:
      - apiGroups: [berth.dev]
        apiVersions: [v1alpha1]
        resources: [workspaces]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchConditions:
      - name: spec-changes
        expression: request.operation != 'UPDATE' || object.?spec != oldObject.?spec
  - name: workspacekinds.validate.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service:
        name: berth-hub-webhook
        namespace: {{ printf "%q" .Release.Namespace }}
        port: 443
        path: /validate/workspacekinds
    rules:
      - apiGroups: [berth.dev]
        apiVersions: [v1alpha1]
        resources: [workspacekinds]
        operations: [CREATE, UPDATE, DELETE]
        scope: Cluster
    matchConditions:
      - name: spec-changes
        expression: request.operation != 'UPDATE' || object.?spec != oldObject.?spec
  - name: workspaceoperations.validate.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service:
        name: berth-hub-webhook
        namespace: {{ printf "%q" .Release.Namespace }}
        port: 443
        path: /validate/workspaceoperations
    rules:
      - apiGroups: [berth.dev]
        apiVersions: [v1alpha1]
        resources: [workspaceoperations]
        operations: [CREATE, DELETE]
        scope: Namespaced
    matchConditions:
      - name: not-a-delete-by-kubernetes-or-an-admin
        expression: >-
          request.operation != 'DELETE' || !(request.userInfo.username in [
          'system:kube-controller-manager',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:serviceaccount:kube-system:generic-garbage-collector'] ||
          authorizer.group('berth.dev').resource('workspaces').namespace(oldObject.metadata.namespace).name(oldObject.spec.workspace).check('administer').allowed())
  - name: memberclusters.validate.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service:
        name: berth-hub-webhook
        namespace: {{ printf "%q" .Release.Namespace }}
        port: 443
        path: /validate/memberclusters
    rules:
      - apiGroups: [berth.dev]
        apiVersions: [v1alpha1]
        resources: [memberclusters]
        operations: [CREATE, UPDATE]
        scope: Cluster
    matchConditions:
      - name: spec-changes
        expression: request.operation != 'UPDATE' || object.?spec != oldObject.?spec
  - name: workspacequotas.validate.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service:
        name: berth-hub-webhook
        namespace: {{ printf "%q" .Release.Namespace }}
        port: 443
        path: /validate/workspacequotas
    rules:
      - apiGroups: [berth.dev]
        apiVersions: [v1alpha1]
        resources: [workspacequotas]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchConditions:
      - name: spec-changes
        expression: request.operation != 'UPDATE' || object.?spec != oldObject.?spec
  - name: storageclusters.validate.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service:
        name: berth-hub-webhook
        namespace: {{ printf "%q" .Release.Namespace }}
        port: 443
        path: /validate/storageclusters
    rules:
      - apiGroups: [berth.dev]
        apiVersions: [v1alpha1]
        resources: [storageclusters]
        operations: [CREATE, UPDATE]
        scope: Cluster
    matchConditions:
      - name: spec-changes
        expression: request.operation != 'UPDATE' || object.?spec != oldObject.?spec
  - name: storagegateways.validate.berth.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service:
        name: berth-hub-webhook
        namespace: {{ printf "%q" .Release.Namespace }}
        port: 443
        path: /validate/storagegateways
    rules:
      - apiGroups: [berth.dev]
        apiVersions: [v1alpha1]
        resources: [storagegateways]
        operations: [CREATE, UPDATE]
        scope: Cluster
    matchConditions:
      - name: spec-changes
        expression: request.operation != 'UPDATE' || object.?spec != oldObject.?spec
