---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: localvolumes.member.berth.dev
spec:
  group: member.berth.dev
  names:
    categories:
    - berth
    kind: LocalVolume
    listKind: LocalVolumeList
    plural: localvolumes
    singular: localvolume
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.storage
      name: Storage
      type: string
    - jsonPath: .spec.node
      name: Node
      type: string
    - jsonPath: .status.size
      name: Size
      type: string
    - jsonPath: .spec.claim.name
      name: Claim
      type: string
    - jsonPath: .status.problem
      name: Problem
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          LocalVolume reserves room on a node, and records the directory behind the PersistentVolume of the
          same name. It exists before the directory and outlasts it. Deleting it never removes files.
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
            description: spec is what the agent asks of the node.
            properties:
              claim:
                description: claim is the claim that the volume was made for.
                properties:
                  name:
                    description: name is the claim's name.
                    maxLength: 253
                    type: string
                  namespace:
                    description: namespace is the claim's namespace.
                    maxLength: 63
                    type: string
                  uid:
                    description: uid is the claim's UID.
                    maxLength: 63
                    type: string
                required:
                - name
                - namespace
                - uid
                type: object
              enforceSize:
                default: false
                description: enforceSize makes the volume a file system of its own.
                  Immutable.
                type: boolean
              node:
                description: node names the node. Immutable.
                maxLength: 253
                type: string
              path:
                description: path is the entry of localPath that holds the volume's
                  directory. Immutable.
                maxLength: 512
                type: string
              published:
                description: published is true once the volume has had a PersistentVolume,
                  and so may hold someone's files.
                type: boolean
              size:
                anyOf:
                - type: integer
                - type: string
                description: size is the room that is reserved.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              storage:
                description: storage names the AssignedLocalStorage. Immutable.
                maxLength: 63
                type: string
              wipe:
                default: false
                description: wipe orders the node daemon to remove the volume's files.
                  It cannot be taken back.
                type: boolean
            required:
            - claim
            - node
            - path
            - size
            - storage
            type: object
            x-kubernetes-validations:
            - message: storage, node, path and enforceSize are immutable
              rule: self.storage == oldSelf.storage && self.node == oldSelf.node &&
                self.path == oldSelf.path && self.enforceSize == oldSelf.enforceSize
            - message: wipe cannot be taken back
              rule: self.wipe || !oldSelf.wipe
          status:
            description: status is what the node daemon has done.
            properties:
              problem:
                description: problem says why the daemon cannot make, mount, grow
                  or wipe the volume. It keeps trying.
                maxLength: 512
                type: string
              size:
                anyOf:
                - type: integer
                - type: string
                description: size is the size that the volume has on the node. It
                  is absent until the volume is made.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              wiped:
                description: wiped is true once the volume's directory is gone.
                type: boolean
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
