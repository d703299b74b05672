---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: assignedstoragegateways.member.berth.dev
spec:
  group: member.berth.dev
  names:
    categories:
    - berth
    kind: AssignedStorageGateway
    listKind: AssignedStorageGatewayList
    plural: assignedstoragegateways
    singular: assignedstoragegateway
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.gateway.protocol
      name: Protocol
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
          AssignedStorageGateway is a member's copy of the hub's StorageGateway of the same name. The agent writes
          it, and undoes edits.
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
              gateway:
                description: gateway is the StorageGateway's spec.
                properties:
                  bucket:
                    description: bucket is the one of the store's buckets that is
                      served. Without it S3, S3X and Swift serve all. Immutable.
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
                  instances:
                    default: 1
                    description: instances is the number of pods. Defaults to 1, and
                      0 stops the gateway.
                    format: int32
                    maximum: 32
                    minimum: 0
                    type: integer
                  iscsi:
                    description: ISCSIDisk is a disk that is kept as the file NAME.img
                      in a bucket.
                    properties:
                      size:
                        anyOf:
                        - type: integer
                        - type: string
                        description: size is from 1Mi to 1Ti, and can grow. A file
                          that is larger already keeps its size.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                    required:
                    - size
                    type: object
                  nfs:
                    description: NFSExport says who may mount a bucket.
                    properties:
                      clients:
                        description: clients are addresses or CIDR ranges. No other
                          address gets a connection.
                        items:
                          maxLength: 43
                          type: string
                          x-kubernetes-validations:
                          - message: must be an address or a CIDR range
                            rule: isIP(self) || isCIDR(self)
                        maxItems: 64
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: set
                      readOnly:
                        description: readOnly refuses writes. Defaults to false.
                        type: boolean
                    required:
                    - clients
                    type: object
                  port:
                    description: port defaults to the protocol's.
                    format: int32
                    maximum: 65535
                    minimum: 1024
                    type: integer
                  protocol:
                    description: protocol is S3, SiteLink, NFS, S3X, ISCSI or Swift.
                      Immutable.
                    enum:
                    - S3
                    - SiteLink
                    - NFS
                    - S3X
                    - ISCSI
                    - Swift
                    type: string
                    x-kubernetes-validations:
                    - message: protocol is immutable
                      rule: self == oldSelf
                  resources:
                    description: resources default to the StorageCluster's for gateways.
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
                  service:
                    description: service lets clients outside the member reach the
                      gateway.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: annotations go on the Service.
                        maxProperties: 32
                        type: object
                      host:
                        description: host is the name or address by which they reach
                          it. Defaults to the load balancer's, or a node's.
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
                  siteLink:
                    description: SiteLink replicates a bucket between two stores.
                    properties:
                      direction:
                        default: Send
                        description: direction is Send, the default, Receive or Both.
                        enum:
                        - Send
                        - Receive
                        - Both
                        type: string
                      remote:
                        description: remote names the other StorageCluster, which
                          must list the bucket too. Immutable.
                        maxLength: 28
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                        x-kubernetes-validations:
                        - message: remote is immutable
                          rule: self == oldSelf
                      route:
                        default: Relayed
                        description: route is Relayed, the default, to go through
                          the hub, or Direct for the remote's linkService.
                        enum:
                        - Relayed
                        - Direct
                        type: string
                    required:
                    - remote
                    type: object
                  storageCluster:
                    description: storageCluster names the store. The gateway waits
                      for it. Immutable.
                    maxLength: 28
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                    x-kubernetes-validations:
                    - message: storageCluster is immutable
                      rule: self == oldSelf
                  tls:
                    description: tls serves HTTPS.
                    properties:
                      secretName:
                        description: |-
                          secretName names a Secret of the type kubernetes.io/tls in the hub's own namespace. It is copied to
                          the member, and the gateway restarts when it changes.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - secretName
                    type: object
                required:
                - protocol
                - storageCluster
                type: object
                x-kubernetes-validations:
                - message: the protocol SiteLink, and no other, needs siteLink
                  rule: (self.protocol == 'SiteLink') == has(self.siteLink)
                - message: the protocol NFS, and no other, needs nfs
                  rule: (self.protocol == 'NFS') == has(self.nfs)
                - message: the protocol ISCSI, and no other, needs iscsi
                  rule: (self.protocol == 'ISCSI') == has(self.iscsi)
                - message: SiteLink, NFS and ISCSI need a bucket
                  rule: has(self.bucket) || self.protocol in ['S3', 'S3X', 'Swift']
                - message: bucket is immutable
                  rule: has(self.bucket) == has(oldSelf.bucket) && (!has(self.bucket)
                    || self.bucket == oldSelf.bucket)
                - message: only S3, S3X and Swift take tls
                  rule: '!has(self.tls) || self.protocol in [''S3'', ''S3X'', ''Swift'']'
                - message: only S3 and Swift can have more than one instance
                  rule: self.instances <= 1 || self.protocol in ['S3', 'Swift']
                - message: a SiteLink has no service or port
                  rule: '!has(self.siteLink) || (!has(self.service) && !has(self.port))'
                - message: a SiteLink cannot lead to its own StorageCluster
                  rule: '!has(self.siteLink) || self.siteLink.remote != self.storageCluster'
              remote:
                description: remote is where a Direct SiteLink finds the other store.
                properties:
                  http:
                    maxLength: 300
                    type: string
                  rpc:
                    maxLength: 300
                    type: string
                type: object
            required:
            - gateway
            type: object
          status:
            description: status is what the agent has observed, and reports to the
              hub.
            properties:
              changingSince:
                description: changingSince is when the present change began, by the
                  member's clock.
                format: date-time
                type: string
              endpoint:
                description: endpoint is the gateway's URL within its member, and
                  externalEndpoint that from outside.
                maxLength: 512
                type: string
              externalEndpoint:
                maxLength: 512
                type: string
              lagSeconds:
                description: lagSeconds is roughly how far a SiteLink is behind. It
                  is 0 within ten seconds, and absent while unknown.
                format: int64
                type: integer
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              readyInstances:
                description: readyInstances counts the pods that serve.
                format: int32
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
