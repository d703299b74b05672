---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: localnodes.member.berth.dev
spec:
  group: member.berth.dev
  names:
    categories:
    - berth
    kind: LocalNode
    listKind: LocalNodeList
    plural: localnodes
    singular: localnode
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.storage
      name: Storage
      type: string
    - jsonPath: .spec.node
      name: Node
      type: string
    - jsonPath: .status.paths[0].capacity
      name: Capacity
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          LocalNode is where the node daemon of one AssignedLocalStorage reports on one node's paths. The
          agent makes and removes it.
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
            description: spec says whose report this is. Immutable.
            properties:
              node:
                description: node names the node.
                maxLength: 253
                type: string
              storage:
                description: storage names the AssignedLocalStorage.
                maxLength: 63
                type: string
            required:
            - node
            - storage
            type: object
            x-kubernetes-validations:
            - message: spec is immutable
              rule: self == oldSelf
          status:
            description: status is what the node daemon has found.
            properties:
              paths:
                description: paths has an entry for each of localPath, in order. It
                  is empty until the daemon has reported.
                items:
                  description: LocalPathStatus describes one directory of a node.
                  properties:
                    capacity:
                      anyOf:
                      - type: integer
                      - type: string
                      description: |-
                        capacity is what the file system has free, plus what this storage's volumes already take of their
                        sizes there, rounded down.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    fileSystem:
                      description: fileSystem is the same for paths of this node that
                        share their room.
                      maxLength: 63
                      type: string
                    path:
                      description: path is the directory.
                      maxLength: 512
                      type: string
                    problem:
                      description: problem says why the path can take no new volumes.
                      maxLength: 512
                      type: string
                  required:
                  - path
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
