---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: localstorages.berth.dev
spec:
  group: berth.dev
  names:
    categories:
    - berth
    kind: LocalStorage
    listKind: LocalStorageList
    plural: localstorages
    singular: localstorage
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.storageClass.name
      name: Class
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.stateMessage
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          LocalStorage offers directories on members' nodes as a StorageClass. Deleting it, or deselecting a
          member, waits until no claim there is bound to one of its volumes.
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
            description: spec says which directories to offer, and where.
            properties:
              clusterSelector:
                description: clusterSelector picks MemberClusters by their labels.
                  If omitted, all match.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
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
            description: status has the state on each member. Only the hub writes
              it.
            properties:
              conditions:
                description: conditions holds Ready.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              members:
                description: members has an entry for each selected member. One leaves
                  only when its member confirms.
                items:
                  description: LocalStorageMember is the state of a LocalStorage on
                    one member.
                  properties:
                    boundVolumes:
                      description: boundVolumes counts those of them that a claim
                        is using.
                      format: int32
                      type: integer
                    cluster:
                      description: cluster names the member.
                      maxLength: 63
                      type: string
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
                    reason:
                      description: reason is the cause of the state, in one word for
                        programs.
                      maxLength: 63
                      type: string
                    reserved:
                      anyOf:
                      - type: integer
                      - type: string
                      description: reserved is the sum of the sizes of the volumes
                        that exist.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    state:
                      description: state is Creating, Running, Failed, Deleting or
                        Unknown.
                      maxLength: 32
                      type: string
                    volumes:
                      description: volumes counts the volumes that exist.
                      format: int32
                      type: integer
                  required:
                  - cluster
                  type: object
                maxItems: 2000
                type: array
                x-kubernetes-list-map-keys:
                - cluster
                x-kubernetes-list-type: map
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              state:
                description: 'state is the worst of the members'': Failed, Unknown,
                  Deleting, Creating or Running.'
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
        x-kubernetes-validations:
        - message: the name has at most 40 characters and no dots
          rule: self.metadata.name.size() <= 40 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      status: {}
