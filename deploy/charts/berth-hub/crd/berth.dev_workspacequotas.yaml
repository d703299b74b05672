---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: workspacequotas.berth.dev
spec:
  group: berth.dev
  names:
    categories:
    - berth
    kind: WorkspaceQuota
    listKind: WorkspaceQuotaList
    plural: workspacequotas
    shortNames:
    - wsq
    singular: workspacequota
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.used.workspaces
      name: Running
      type: string
    - jsonPath: .status.waiting
      name: Waiting
      type: integer
    - jsonPath: .status.summary
      name: Used
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          WorkspaceQuota limits what a namespace's workspaces may take across all members. One that would exceed
          it waits. Lowering a limit stops nothing. If a namespace has several quotas, all apply.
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
            description: spec holds the limits.
            properties:
              maxPriority:
                description: |-
                  maxPriority lets the namespace's workspaces set a spec.priority above their kind's, up to this. Of
                  several quotas that set it, the lowest counts.
                format: int32
                maximum: 1000
                minimum: -1000
                type: integer
              perOwner:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: perOwner limits the sum over each spec.owner's workspaces
                  in the namespace, with the same keys.
                maxProperties: 32
                type: object
              total:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: |-
                  total limits the sum over the namespace. Its keys are workspaces (those that run), cpu, memory,
                  ephemeral-storage, hugepages-* and extended resources (their pods' requests), and storage (the sizes
                  of persistent managed homes, paused or not). What is not named is not limited.
                maxProperties: 32
                type: object
            type: object
          status:
            description: status shows what is in use. Only the hub writes it, and
              decides nothing by it.
            properties:
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  summary describes.
                format: int64
                type: integer
              owners:
                description: owners has the sums of the first 256 owners by name.
                  Absent without perOwner limits.
                items:
                  description: OwnerUsage is what one owner's workspaces take.
                  properties:
                    owner:
                      description: owner is the workspaces' spec.owner.
                      maxLength: 512
                      type: string
                    used:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: used is their sum.
                      type: object
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              summary:
                description: summary sets what is used against each total limit, for
                  people. Its wording may change.
                maxLength: 1024
                type: string
              used:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: used is the sum over the namespace.
                type: object
              waiting:
                description: waiting counts the namespace's workspaces that wait for
                  quota or for room.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
