---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: memberclusters.berth.dev
spec:
  group: berth.dev
  names:
    categories:
    - berth
    kind: MemberCluster
    listKind: MemberClusterList
    plural: memberclusters
    shortNames:
    - member
    singular: membercluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .spec.unschedulable
      name: Cordoned
      type: boolean
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.workspaces
      name: Workspaces
      type: integer
    - jsonPath: .status.free.cpu
      name: Free CPU
      type: string
    - jsonPath: .status.free.memory
      name: Free memory
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.agentVersion
      name: Agent
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          MemberCluster is a cluster that runs workspaces for the hub. Its labels are what a workspace's
          clusterSelector matches. Deleting it waits until no workspace or StorageCluster is on it.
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
            description: spec says what the member may be given.
            properties:
              autoscaling:
                description: |-
                  autoscaling says that the member adds nodes by itself. It is then given workspaces that fit none of
                  its present nodes, when no member's do.
                properties:
                  nodePools:
                    description: nodePools are the groups that can grow. A node belongs
                      to the first whose labels it has.
                    items:
                      description: NodePool is a group of like nodes that can grow.
                      properties:
                        allocatable:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: allocatable is what a new node has left for
                            workspaces once its DaemonSets run. pods defaults to 110.
                          maxProperties: 32
                          minProperties: 1
                          type: object
                        labels:
                          additionalProperties:
                            type: string
                          description: labels are those that every node of the pool
                            has. If omitted, every node belongs to it.
                          maxProperties: 64
                          type: object
                        maxNodes:
                          description: maxNodes is the most nodes that the pool can
                            have, the present ones included.
                          format: int32
                          maximum: 10000
                          minimum: 1
                          type: integer
                        name:
                          description: name identifies the pool in status and in explanations.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        taints:
                          description: taints are those of a new node.
                          items:
                            description: |-
                              The node this Taint is attached to has the "effect" on
                              any pod that does not tolerate the Taint.
                            properties:
                              effect:
                                description: |-
                                  Required. The effect of the taint on pods
                                  that do not tolerate the taint.
                                  Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                                type: string
                              key:
                                description: Required. The taint key to be applied
                                  to a node.
                                type: string
                              timeAdded:
                                description: TimeAdded represents the time at which
                                  the taint was added.
                                format: date-time
                                type: string
                              value:
                                description: The taint value corresponding to the
                                  taint key.
                                type: string
                            required:
                            - effect
                            - key
                            type: object
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - allocatable
                      - maxNodes
                      - name
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                required:
                - nodePools
                type: object
              defaults:
                description: defaults fit workspaces to this member. Changing them
                  restarts nothing.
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
              drain:
                description: |-
                  drain has the hub move the member's workspaces elsewhere. A move that fails is tried again after an
                  hour, or when this spec changes. Removing it lets the moves that have begun go on.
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
                  parallel:
                    default: 4
                    description: parallel is the most moves at once. Defaults to 4.
                    format: int32
                    maximum: 256
                    minimum: 1
                    type: integer
                type: object
              namespaceSelector:
                description: |-
                  namespaceSelector picks the hub namespaces whose workspaces the member may be given, by their
                  labels. If omitted, it serves all.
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
              removeOrphans:
                description: removeOrphans names orphans to remove. An entry has no
                  effect on a copy that a workspace has.
                items:
                  description: OrphanRemoval asks for an orphan to be stopped and
                    removed.
                  properties:
                    erase:
                      description: erase also erases its managed home, unless that
                        is retained. By default one on a claim stays on the member.
                      type: boolean
                    id:
                      description: id is the orphan's.
                      maxLength: 63
                      type: string
                  required:
                  - id
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - id
                x-kubernetes-list-type: map
              taints:
                description: taints keep away new workspaces that do not tolerate
                  them.
                items:
                  description: MemberTaint keeps new workspaces away from a member.
                  properties:
                    effect:
                      description: effect is NoSchedule, or PreferNoSchedule to use
                        the member only when no other fits.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      type: string
                    key:
                      description: key is what a toleration matches.
                      maxLength: 317
                      minLength: 1
                      type: string
                    value:
                      description: value is what a toleration with the operator Equal
                        must also match.
                      maxLength: 63
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              unschedulable:
                description: 'unschedulable cordons the member: it gets no new workspaces,
                  and keeps those it has. Defaults to false.'
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: 'drain needs unschedulable: true'
              rule: '!has(self.drain) || (has(self.unschedulable) && self.unschedulable)'
          status:
            description: status is the member's health and capacity. Only the hub
              writes it.
            properties:
              agentVersion:
                description: agentVersion is the version of the member's agent.
                maxLength: 128
                type: string
              allocatable:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: allocatable is the sum of what those nodes offer to pods.
                type: object
              clusterID:
                description: clusterID is the UID of the member's kube-system namespace,
                  which its name is bound to.
                maxLength: 128
                type: string
              conditions:
                description: conditions are Ready and ClockInSync.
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
              free:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: free is what is left of it after other pods' requests
                  and workspaces' reservations.
                type: object
              kubernetesVersion:
                description: kubernetesVersion is the version of the member's API
                  server.
                maxLength: 128
                type: string
              nodes:
                description: nodes counts the nodes that are ready and not cordoned.
                format: int32
                type: integer
              orphanCount:
                description: orphanCount counts the member's copies of workspaces
                  that the hub does not know. They are kept.
                format: int32
                type: integer
              orphans:
                description: orphans lists the first 100 of them.
                items:
                  description: |-
                    Orphan is a member's copy of a workspace that the hub does not know. Creating a Workspace with the
                    same namespace, name and owner adopts it.
                  properties:
                    id:
                      description: id is the workspace's id, and the name of its AssignedWorkspace
                        on the member.
                      maxLength: 63
                      type: string
                    intent:
                      description: intent is a fingerprint of its pod's settings.
                        A workspace with others replaces the pod.
                      maxLength: 63
                      type: string
                    name:
                      description: name is the workspace's name.
                      maxLength: 253
                      type: string
                    namespace:
                      description: namespace is the workspace's namespace.
                      maxLength: 63
                      type: string
                    owner:
                      description: owner is the workspace's owner.
                      maxLength: 512
                      type: string
                    spec:
                      description: 'spec is the part of the workspace''s that the
                        member knows: kind, paused, options and storage.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - id
                  - name
                  - namespace
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - id
                x-kubernetes-list-type: map
              workspaces:
                description: workspaces counts the workspaces placed here, paused
                  ones included.
                format: int32
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - message: a member's name has at most 63 characters and no dots
          rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      status: {}
