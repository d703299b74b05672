---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: assignedstorageclusters.member.berth.dev
spec:
  group: member.berth.dev
  names:
    categories:
    - berth
    kind: AssignedStorageCluster
    listKind: AssignedStorageClusterList
    plural: assignedstorageclusters
    singular: assignedstoragecluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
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
          AssignedStorageCluster is a member's copy of the hub's StorageCluster of the same name. The agent writes
          it, and undoes edits. Deleting it stops the store, and keeps the data unless the hub has set spec.erase.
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
              allNodes:
                description: allNodes runs a volume server on every node that placement
                  allows, up to 128.
                type: boolean
              buckets:
                description: buckets are made if they are missing. Taking one out
                  ends its grants, and keeps its objects.
                items:
                  description: Bucket is a bucket, and who may use it.
                  properties:
                    grants:
                      description: grants let the workspaces of these namespaces name
                        the bucket.
                      items:
                        description: BucketGrant opens a bucket to a namespace.
                        properties:
                          namespace:
                            description: namespace is one of the hub's.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          readOnly:
                            description: readOnly refuses writes. Defaults to false.
                            type: boolean
                        required:
                        - namespace
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-map-keys:
                      - namespace
                      x-kubernetes-list-type: map
                    name:
                      description: name is the bucket's. Buckets of one name in several
                        stores count as copies of each other.
                      maxLength: 63
                      minLength: 3
                      pattern: ^[a-z0-9][-a-z0-9]*[a-z0-9]$
                      type: string
                      x-kubernetes-validations:
                      - message: this bucket name is reserved
                        rule: '!self.startsWith(''berth-'') && !self.startsWith(''xn--'')
                          && !self.endsWith(''-s3alias'') && !(self in [''buckets'',
                          ''namespaces'', ''tables'', ''tag'', ''get-table'', ''status'',
                          ''healthz''])'
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              copies:
                default: 1
                description: copies is how many nodes hold each piece of data. Defaults
                  to 1. Immutable.
                format: int32
                maximum: 3
                minimum: 1
                type: integer
                x-kubernetes-validations:
                - message: copies is immutable
                  rule: self == oldSelf
              defaults:
                description: defaults are the MemberCluster's, for images, pull Secrets
                  and claims.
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
              disks:
                description: disks are used on each node that has none of its own.
                  A disk that has been used stays until its node leaves.
                properties:
                  allDevices:
                    description: allDevices takes every such disk of the node. Only
                      one StorageCluster of a member may set it.
                    type: boolean
                  claim:
                    description: claim gives each volume server a PersistentVolumeClaim.
                    properties:
                      size:
                        anyOf:
                        - type: integer
                        - type: string
                        description: size can grow, if the class allows. Immutable
                          under metadata.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      storageClassName:
                        description: storageClassName defaults to the member's. A
                          change applies to new claims. Immutable under metadata.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - size
                    type: object
                  devices:
                    description: devices are block devices, such as /dev/disk/by-id/NAME.
                      One is formatted only if every byte of it is zero.
                    items:
                      description: DevicePath is a path under /dev.
                      maxLength: 255
                      pattern: ^/dev(/[-_a-zA-Z0-9][-._:a-zA-Z0-9]*)+$
                      type: string
                    maxItems: 32
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  directories:
                    description: directories are on the node. Each gets a subdirectory
                      with the StorageCluster's name.
                    items:
                      description: HostPath is an absolute path on a node.
                      maxLength: 255
                      pattern: ^(/[-_a-zA-Z0-9][-._a-zA-Z0-9]*)+$
                      type: string
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                type: object
                x-kubernetes-validations:
                - message: set directories, devices, allDevices or claim
                  rule: has(self.directories) || has(self.devices) || (has(self.allDevices)
                    && self.allDevices) || has(self.claim)
              erase:
                description: erase comes only with the hub's order to delete a store
                  whose reclaimPolicy is Delete.
                type: boolean
              image:
                description: image has SeaweedFS. Defaults to the agent's choice.
                  A change restarts one server at a time.
                maxLength: 512
                pattern: ^\S+$
                type: string
              linkService:
                description: linkService lets SiteLinks of other members reach the
                  store directly. It admits only their certificates.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: annotations go on the Service.
                    maxProperties: 32
                    type: object
                  host:
                    description: host is the name or address by which they reach it.
                      Defaults to the load balancer's, or a node's.
                    maxLength: 253
                    pattern: ^[a-zA-Z0-9:]([-.:a-zA-Z0-9]*[a-zA-Z0-9])?$
                    type: string
                  type:
                    default: ClusterIP
                    description: type is that of the Service on the member. Defaults
                      to ClusterIP.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
              lostNodes:
                description: 'lostNodes gives up the data on these nodes: they leave
                  without its being moved.'
                items:
                  description: ObjectName is the name of a Kubernetes object.
                  maxLength: 253
                  minLength: 1
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  type: string
                maxItems: 128
                type: array
                x-kubernetes-list-type: set
              masters:
                default: 1
                description: masters is 1, the default, or 3. Immutable.
                enum:
                - 1
                - 3
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: masters is immutable
                  rule: self == oldSelf
              metadata:
                default: {}
                description: metadata says where the masters and the filer keep their
                  state, which includes every file's name. Immutable.
                properties:
                  claim:
                    description: claim gives each of them a PersistentVolumeClaim
                      instead.
                    properties:
                      size:
                        anyOf:
                        - type: integer
                        - type: string
                        description: size can grow, if the class allows. Immutable
                          under metadata.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      storageClassName:
                        description: storageClassName defaults to the member's. A
                          change applies to new claims. Immutable under metadata.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - size
                    type: object
                  directory:
                    default: /var/lib/berth-storage
                    description: directory is on the store's nodes, and is copied
                      when its node leaves. Defaults to /var/lib/berth-storage.
                    maxLength: 255
                    pattern: ^(/[-_a-zA-Z0-9][-._a-zA-Z0-9]*)+$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: metadata is immutable
                  rule: self == oldSelf
              network:
                description: network puts the store and its gateways on the nodes'
                  own network.
                properties:
                  hostNetwork:
                    description: hostNetwork uses the nodes' own addresses and ports,
                      so only one such store fits on a node.
                    type: boolean
                  interface:
                    description: interface carries the volume servers' data. Defaults
                      to that of the node's address.
                    maxLength: 15
                    pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: interface needs hostNetwork
                  rule: '!has(self.interface) || (has(self.hostNetwork) && self.hostNetwork)'
              nodes:
                description: nodes lists the nodes that run one. The data of a node
                  that is taken out is moved first.
                items:
                  description: StorageNode is a node that runs a volume server.
                  properties:
                    disks:
                      description: disks replace the StorageCluster's on this node.
                      properties:
                        allDevices:
                          description: allDevices takes every such disk of the node.
                            Only one StorageCluster of a member may set it.
                          type: boolean
                        claim:
                          description: claim gives each volume server a PersistentVolumeClaim.
                          properties:
                            size:
                              anyOf:
                              - type: integer
                              - type: string
                              description: size can grow, if the class allows. Immutable
                                under metadata.
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            storageClassName:
                              description: storageClassName defaults to the member's.
                                A change applies to new claims. Immutable under metadata.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - size
                          type: object
                        devices:
                          description: devices are block devices, such as /dev/disk/by-id/NAME.
                            One is formatted only if every byte of it is zero.
                          items:
                            description: DevicePath is a path under /dev.
                            maxLength: 255
                            pattern: ^/dev(/[-_a-zA-Z0-9][-._:a-zA-Z0-9]*)+$
                            type: string
                          maxItems: 32
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        directories:
                          description: directories are on the node. Each gets a subdirectory
                            with the StorageCluster's name.
                          items:
                            description: HostPath is an absolute path on a node.
                            maxLength: 255
                            pattern: ^(/[-_a-zA-Z0-9][-._a-zA-Z0-9]*)+$
                            type: string
                          maxItems: 16
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                      type: object
                      x-kubernetes-validations:
                      - message: set directories, devices, allDevices or claim
                        rule: has(self.directories) || has(self.devices) || (has(self.allDevices)
                          && self.allDevices) || has(self.claim)
                    name:
                      description: name is the Node's.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 128
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              placement:
                description: placement limits the nodes of the store and of its gateways.
                properties:
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: nodeSelector must match a node's labels. If omitted,
                      all nodes do.
                    maxProperties: 64
                    type: object
                  tolerations:
                    description: tolerations let the store onto nodes that have taints.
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
                type: object
              profile:
                default: Small
                description: profile is Small, the default, or Large. It sets the
                  size of volumes and the default resources.
                enum:
                - Small
                - Large
                type: string
              resources:
                description: resources replace those of the profile.
                properties:
                  filer:
                    description: ResourceRequirements describes the compute resource
                      requirements.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims,
                          that are used by this container.

                          This field depends on the
                          DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: |-
                                Name must match the name of one entry in pod.spec.resourceClaims of
                                the Pod where this field is used. It makes that resource available
                                inside a container.
                              type: string
                            request:
                              description: |-
                                Request is the name chosen for a request in the referenced claim.
                                If empty, everything from the claim is made available, otherwise
                                only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Limits describes the maximum amount of compute resources allowed.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Requests describes the minimum amount of compute resources required.
                          If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                          otherwise to an implementation-defined value. Requests cannot exceed Limits.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                    type: object
                  gateway:
                    description: gateway is for StorageGateways that set none.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims,
                          that are used by this container.

                          This field depends on the
                          DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: |-
                                Name must match the name of one entry in pod.spec.resourceClaims of
                                the Pod where this field is used. It makes that resource available
                                inside a container.
                              type: string
                            request:
                              description: |-
                                Request is the name chosen for a request in the referenced claim.
                                If empty, everything from the claim is made available, otherwise
                                only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Limits describes the maximum amount of compute resources allowed.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Requests describes the minimum amount of compute resources required.
                          If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                          otherwise to an implementation-defined value. Requests cannot exceed Limits.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                    type: object
                  master:
                    description: ResourceRequirements describes the compute resource
                      requirements.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims,
                          that are used by this container.

                          This field depends on the
                          DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: |-
                                Name must match the name of one entry in pod.spec.resourceClaims of
                                the Pod where this field is used. It makes that resource available
                                inside a container.
                              type: string
                            request:
                              description: |-
                                Request is the name chosen for a request in the referenced claim.
                                If empty, everything from the claim is made available, otherwise
                                only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Limits describes the maximum amount of compute resources allowed.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Requests describes the minimum amount of compute resources required.
                          If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                          otherwise to an implementation-defined value. Requests cannot exceed Limits.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                    type: object
                  volumeServer:
                    description: ResourceRequirements describes the compute resource
                      requirements.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims,
                          that are used by this container.

                          This field depends on the
                          DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: |-
                                Name must match the name of one entry in pod.spec.resourceClaims of
                                the Pod where this field is used. It makes that resource available
                                inside a container.
                              type: string
                            request:
                              description: |-
                                Request is the name chosen for a request in the referenced claim.
                                If empty, everything from the claim is made available, otherwise
                                only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Limits describes the maximum amount of compute resources allowed.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Requests describes the minimum amount of compute resources required.
                          If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                          otherwise to an implementation-defined value. Requests cannot exceed Limits.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                    type: object
                type: object
              timeoutSeconds:
                description: |-
                  timeoutSeconds is how long creating or changing the store may take before it shows Error, and goes
                  on trying. Defaults to 300 for creating and 3600 for a change.
                format: int32
                minimum: 1
                type: integer
            type: object
          status:
            description: status is what the agent has observed, and reports to the
              hub.
            properties:
              capacity:
                anyOf:
                - type: integer
                - type: string
                description: capacity is roughly the size of all disks together, and
                  used the size of the data, with every copy counted.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              changingSince:
                description: changingSince is when the present change began, by the
                  member's clock.
                format: date-time
                type: string
              image:
                description: image is the last that every server has run. Gateways
                  run it.
                maxLength: 512
                type: string
              linkAddresses:
                description: linkAddresses are those of spec.linkService.
                properties:
                  http:
                    maxLength: 300
                    type: string
                  rpc:
                    maxLength: 300
                    type: string
                type: object
              metadataNode:
                description: metadataNode has the filer's state, unless that is on
                  a claim.
                maxLength: 253
                type: string
              nodes:
                description: nodes has an entry for each volume server.
                items:
                  description: StorageNodeStatus is the state of one volume server.
                  properties:
                    capacity:
                      anyOf:
                      - type: integer
                      - type: string
                      description: capacity and used are its share of the store's,
                        as of when it last answered.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    leaving:
                      description: leaving is true while its data is moved to the
                        others.
                      type: boolean
                    name:
                      description: name is its node's.
                      maxLength: 253
                      type: string
                    ready:
                      description: ready is true while it serves.
                      type: boolean
                    used:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                  required:
                  - name
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              reason:
                description: reason is the cause of the state, in one word for programs.
                maxLength: 63
                type: string
              settled:
                description: settled is a fingerprint of the pods as they were when
                  all last served. It is empty until then.
                maxLength: 64
                type: string
              state:
                description: state is Creating, Created, Updating, Deleting, Error
                  or Unknown.
                maxLength: 32
                type: string
              stateMessage:
                description: stateMessage explains the state to people. Its wording
                  may change.
                maxLength: 2048
                type: string
              used:
                anyOf:
                - type: integer
                - type: string
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
