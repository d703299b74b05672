---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: storageclusters.berth.dev
spec:
  group: berth.dev
  names:
    categories:
    - berth
    kind: StorageCluster
    listKind: StorageClusterList
    plural: storageclusters
    singular: storagecluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.member
      name: Member
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.used
      name: Used
      type: string
    - jsonPath: .status.capacity
      name: Capacity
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
          StorageCluster is a distributed store, SeaweedFS, on one member. StorageGateways serve it. Deleting it
          waits while gateways or homes depend on it, and keeps its data unless reclaimPolicy is Delete.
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
            description: spec says where the store runs, and on which disks.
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
              member:
                description: member names the MemberCluster that runs the store. Immutable.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: member is immutable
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
              reclaimPolicy:
                default: Retain
                description: reclaimPolicy is Retain, the default, to keep the data
                  when the StorageCluster is deleted, or Delete to erase it.
                enum:
                - Delete
                - Retain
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
            required:
            - member
            type: object
            x-kubernetes-validations:
            - message: set either allNodes or nodes
              rule: (has(self.allNodes) && self.allNodes) != has(self.nodes)
            - message: set disks, or give each of the nodes its own
              rule: has(self.disks) || (has(self.nodes) && self.nodes.all(n, has(n.disks)))
            - message: there are fewer nodes than copies
              rule: '!has(self.nodes) || self.nodes.size() >= self.copies'
          status:
            description: status is what its member last said. Only the hub writes
              it.
            properties:
              capacity:
                anyOf:
                - type: integer
                - type: string
                description: capacity is roughly the size of all disks together, and
                  used the size of the data, with every copy counted.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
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
        x-kubernetes-validations:
        - message: the name has at most 28 characters and no dots
          rule: self.metadata.name.size() <= 28 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      status: {}
