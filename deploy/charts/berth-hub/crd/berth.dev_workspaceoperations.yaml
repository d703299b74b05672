---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: workspaceoperations.berth.dev
spec:
  group: berth.dev
  names:
    categories:
    - berth
    kind: WorkspaceOperation
    listKind: WorkspaceOperationList
    plural: workspaceoperations
    shortNames:
    - wsop
    singular: workspaceoperation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workspace
      name: Workspace
      type: string
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.stateMessage
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: WorkspaceOperation is one request to act on a workspace. The
          hub removes it an hour after it ends.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec is the request. Immutable.
            properties:
              podUID:
                description: |-
                  podUID limits a Restart to the pod with this UID, so that a request that is replayed or restored
                  from a backup restarts nothing. Defaults to the workspace's pod when the operation is created.
                maxLength: 128
                type: string
              type:
                description: type is what to do. Restart replaces the pod with one
                  built from the kind as it is now.
                enum:
                - Restart
                type: string
              workspace:
                description: workspace names a Workspace in the same namespace.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
            required:
            - type
            - workspace
            type: object
            x-kubernetes-validations:
            - message: spec is immutable; create another operation
              rule: self == oldSelf
          status:
            description: status is the request's progress. Only the hub writes it.
            properties:
              completionTime:
                description: completionTime is when the operation succeeded or failed.
                format: date-time
                type: string
              state:
                description: state is Running, Succeeded or Failed. The last two are
                  final.
                maxLength: 32
                type: string
              stateMessage:
                description: stateMessage explains the state to people. Its wording
                  may change.
                maxLength: 4096
                type: string
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.workspace
    served: true
    storage: true
    subresources:
      status: {}
