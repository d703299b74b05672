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
              clone:
                description: clone says what a Clone makes.
                properties:
                  name:
                    description: name is the new workspace's, in the same namespace.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  snapshot:
                    description: snapshot is the id, or the start of only one, of
                      the snapshot to start from. If omitted, one is taken now.
                    maxLength: 64
                    minLength: 4
                    pattern: ^[0-9a-f]*$
                    type: string
                required:
                - name
                type: object
              epoch:
                description: |-
                  epoch limits a Move or a Restore to the placement with this epoch, so that a request that is
                  replayed or restored from a backup does nothing. Defaults to the workspace's active epoch when the
                  operation is created.
                format: int64
                type: integer
              move:
                description: move says where a Move goes.
                properties:
                  cluster:
                    description: |-
                      cluster names the member to move to. It does not pin the workspace there. If omitted, the
                      scheduler chooses.
                    maxLength: 63
                    type: string
                  discardFiles:
                    description: |-
                      discardFiles allows the move of a running workspace that has no persistent home, which loses
                      whatever its pod holds. It has no effect on a persistent home. Defaults to false.
                    type: boolean
                type: object
              owner:
                description: |-
                  owner is who owns the workspace that a Clone makes, or owned the one that an Undelete brings back.
                  Defaults to the operation's creator; only an admin names another.
                maxLength: 512
                type: string
              podUID:
                description: |-
                  podUID limits a Restart to the pod with this UID, so that a request that is replayed or restored
                  from a backup restarts nothing. Defaults to the workspace's pod when the operation is created.
                maxLength: 128
                type: string
              restore:
                description: restore says what a Restore brings back.
                properties:
                  path:
                    description: |-
                      path is one file or directory, relative to the home. If omitted, the whole home is restored, and
                      files that the snapshot lacks are removed.
                    maxLength: 4096
                    type: string
                  snapshot:
                    description: snapshot is a snapshot's id, or the start of only
                      one.
                    maxLength: 64
                    minLength: 4
                    pattern: ^[0-9a-f]*$
                    type: string
                required:
                - snapshot
                type: object
              type:
                description: type is Restart, Move, Snapshot, Restore, Clone or Undelete.
                enum:
                - Restart
                - Move
                - Snapshot
                - Restore
                - Clone
                - Undelete
                type: string
              undelete:
                description: undelete says which workspace an Undelete brings back.
                properties:
                  id:
                    description: id is the status.id that the workspace had. It is
                      needed only if several had the name.
                    maxLength: 63
                    type: string
                type: object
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
            - message: move needs type Move
              rule: '!has(self.move) || self.type == ''Move'''
            - message: undelete needs type Undelete
              rule: '!has(self.undelete) || self.type == ''Undelete'''
            - message: restore and type Restore need each other
              rule: has(self.restore) == (self.type == 'Restore')
            - message: clone and type Clone need each other
              rule: has(self.clone) == (self.type == 'Clone')
          status:
            description: status is the request's progress. Only the hub writes it.
            properties:
              completionTime:
                description: completionTime is when the operation succeeded or failed.
                format: date-time
                type: string
              snapshot:
                description: snapshot is the one that a Snapshot stored, or that a
                  Restore, Clone or Undelete starts from.
                maxLength: 64
                pattern: ^[0-9a-f]*$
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
