---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: assignedlocalstorages.member.berth.dev
spec:
  group: member.berth.dev
  names:
    categories:
    - berth
    kind: AssignedLocalStorage
    listKind: AssignedLocalStorageList
    plural: assignedlocalstorages
    singular: assignedlocalstorage
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.storageClass.name
      name: Class
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.volumes
      name: Volumes
      type: integer
    - jsonPath: .status.free
      name: Free
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          AssignedLocalStorage is a member's copy of the hub's LocalStorage of the same name. The agent writes
          it, and undoes edits. Deleting it waits until none of its volumes is bound.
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
            description: spec is what the hub has decided.
            properties:
              closed:
                description: |-
                  closed stops new volumes from being made, while the member is deselected but volumes are still
                  bound. Unlike deletion, it can be undone.
                type: boolean
              defaults:
                description: defaults are the MemberCluster's defaults, for the node
                  daemon's image and pull Secrets.
                properties:
                  commonClaimName:
                    description: |-
                      commonClaimName names an admin's existing claim, in each namespace, to hold new Common homes
                      that name neither a claim nor a class. If omitted, Berth makes one.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  env:
                    description: env is added to every container of a workspace that
                      does not set the same name.
                    items:
                      description: MemberEnvVar is an environment variable with a
                        literal value.
                      properties:
                        name:
                          description: name is the variable's name.
                          maxLength: 253
                          pattern: ^[ -<>-~]+$
                          type: string
                        value:
                          description: value is the variable's value.
                          maxLength: 32768
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  imagePullSecrets:
                    description: |-
                      imagePullSecrets names pull Secrets in the hub's own namespace. Each is copied, as
                      berth-pull-NAME, to every namespace that has a workspace here, and given to its pods.
                    items:
                      maxLength: 200
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                  namespaceLabels:
                    additionalProperties:
                      type: string
                    description: namespaceLabels are set on the namespaces that the
                      agent creates, such as for Pod Security.
                    maxProperties: 64
                    type: object
                  registryMirror:
                    description: |-
                      registryMirror, a host with an optional path, replaces the registry of every image in the pods
                      that Berth makes here.
                    maxLength: 255
                    pattern: ^[a-zA-Z0-9]([-.a-zA-Z0-9]*[a-zA-Z0-9])?(:[0-9]+)?(/[a-z0-9]([-._a-z0-9]*[a-z0-9])?)*$
                    type: string
                  storageClassName:
                    description: |-
                      storageClassName is the class of homes and claim templates that name none. If omitted, the
                      member's default class is used.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  storageSize:
                    anyOf:
                    - type: integer
                    - type: string
                    description: storageSize is the size of new homes that give none.
                      Defaults to 10Gi.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                type: object
              enforceSize:
                default: false
                description: |-
                  enforceSize makes each volume a file system of its own, so that its size is a hard limit. If
                  false, the default, sizes are reserved but a pod can write more. Immutable.
                type: boolean
                x-kubernetes-validations:
                - message: enforceSize is immutable
                  rule: self == oldSelf
              localPath:
                description: |-
                  localPath lists the directories, on each node, under which volumes are made. The first with room
                  is used. Immutable.
                items:
                  maxLength: 512
                  pattern: ^(/[-_a-zA-Z0-9][-._a-zA-Z0-9]*)+$
                  type: string
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: localPath is immutable
                  rule: self == oldSelf
              nodeSelector:
                additionalProperties:
                  type: string
                description: nodeSelector limits the nodes that offer volumes. If
                  omitted, all do.
                maxProperties: 64
                type: object
              storageClass:
                description: storageClass describes the StorageClass to make.
                properties:
                  isDefault:
                    description: isDefault makes it the member's default class, which
                      claims without a class get. Defaults to false.
                    type: boolean
                  name:
                    description: name is the StorageClass's name. Immutable.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    x-kubernetes-validations:
                    - message: name is immutable
                      rule: self == oldSelf
                  reclaimPolicy:
                    default: Delete
                    description: reclaimPolicy is Delete, the default, to wipe a volume
                      when its claim goes, or Retain to keep it. Immutable.
                    enum:
                    - Delete
                    - Retain
                    type: string
                    x-kubernetes-validations:
                    - message: reclaimPolicy is immutable
                      rule: self == oldSelf
                required:
                - name
                type: object
              tolerations:
                description: tolerations let nodes that have taints offer volumes.
                items:
                  description: |-
                    The pod this Toleration is attached to tolerates any taint that matches
                    the triple <key,value,effect> using the matching operator <operator>.
                  properties:
                    effect:
                      description: |-
                        Effect indicates the taint effect to match. Empty means match all taint effects.
                        When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: |-
                        Key is the taint key that the toleration applies to. Empty means match all taint keys.
                        If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                      type: string
                    operator:
                      description: |-
                        Operator represents a key's relationship to the value.
                        Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                        Exists is equivalent to wildcard for value, so that a pod can
                        tolerate all taints of a particular category.
                        Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                      type: string
                    tolerationSeconds:
                      description: |-
                        TolerationSeconds represents the period of time the toleration (which must be
                        of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                        it is not set, which means tolerate the taint forever (do not evict). Zero and
                        negative values will be treated as 0 (evict immediately) by the system.
                      format: int64
                      type: integer
                    value:
                      description: |-
                        Value is the taint value the toleration matches to.
                        If the operator is Exists, the value should be empty, otherwise just a regular string.
                      type: string
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
            required:
            - localPath
            - storageClass
            type: object
          status:
            description: status is what the agent has observed, and reports to the
              hub.
            properties:
              boundVolumes:
                description: boundVolumes counts those of them that a claim is using.
                format: int32
                type: integer
              free:
                anyOf:
                - type: integer
                - type: string
                description: free is roughly the room, on all those nodes together,
                  that no volume has reserved.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              message:
                description: message explains the state to people.
                maxLength: 1024
                type: string
              nodes:
                description: nodes counts the nodes that offer volumes.
                format: int32
                type: integer
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              reason:
                description: reason is the cause of the state, in one word for programs.
                maxLength: 63
                type: string
              reserved:
                anyOf:
                - type: integer
                - type: string
                description: reserved is the sum of the sizes of the volumes that
                  exist.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              state:
                description: state is Creating, Running, Failed, Deleting or Unknown.
                maxLength: 32
                type: string
              volumes:
                description: volumes counts the volumes that exist.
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
