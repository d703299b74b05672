---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: workspaces.berth.dev
spec:
  group: berth.dev
  names:
    categories:
    - berth
    kind: Workspace
    listKind: WorkspaceList
    plural: workspaces
    shortNames:
    - ws
    singular: workspace
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.kind
      name: Kind
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.cluster
      name: Cluster
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.owner
      name: Owner
      priority: 1
      type: string
    - jsonPath: .status.url
      name: URL
      priority: 1
      type: string
    - jsonPath: .status.stateMessage
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Workspace is one person's environment, such as JupyterLab or a shell. The hub places it on a member
          cluster and reports its state here.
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
            description: spec is what the owner asks for.
            properties:
              deferUpdates:
                default: false
                description: |-
                  deferUpdates keeps the chosen options when the kind redirects them. If false, the default, the
                  hub rewrites podTemplate.options to the redirects' targets while the workspace is paused.
                type: boolean
              displayName:
                description: displayName is a title for people. It has no effect on
                  the pod.
                maxLength: 128
                minLength: 1
                type: string
              git:
                description: |-
                  git is a repository to clone into the home before the workspace starts, once. A clone that fails
                  does not keep it from starting, and is tried again at the next start. It needs a home.
                properties:
                  directory:
                    description: directory is the name of the directory to make in
                      the home. Defaults to the end of the url, less ".git".
                    maxLength: 255
                    pattern: ^[^./[:cntrl:]][^/[:cntrl:]]*$
                    type: string
                  ref:
                    description: ref is the branch or tag to check out. Defaults to
                      the repository's default branch.
                    maxLength: 255
                    pattern: ^[^[:space:][:cntrl:]]*$
                    type: string
                  secretName:
                    description: |-
                      secretName names a Secret, which the workspace's author may read, with any of the keys username,
                      password and ca.crt. They are used for the clone, and not kept in the home.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  url:
                    description: url is the repository's http or https address, without
                      a user name or password.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: must look like https://git.example.com/team/project.git;
                        a user name or password goes in secretName
                      rule: self.matches('^https?://[^[:space:][:cntrl:]@/?#]+/[^[:space:][:cntrl:]?#]+$')
                required:
                - url
                type: object
                x-kubernetes-validations:
                - message: secretName needs an https url
                  rule: '!has(self.secretName) || self.url.startsWith(''https://'')'
              kind:
                description: kind names the WorkspaceKind that the pod is built from.
                  Immutable.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: kind is immutable
                  rule: self == oldSelf
              owner:
                description: |-
                  owner is the user whom the workspace belongs to. Defaults to its creator; only an admin may set
                  or change it to someone else.
                maxLength: 512
                type: string
              paused:
                default: false
                description: paused stops the pod and frees its room on the member.
                  Claims are kept. Defaults to false.
                type: boolean
              placement:
                description: |-
                  placement limits the members that the scheduler may choose. A workspace whose member no
                  longer meets it is moved, if its home can be.
                properties:
                  cluster:
                    description: cluster pins the workspace to one MemberCluster.
                      If omitted, the scheduler chooses.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  clusterSelector:
                    description: clusterSelector picks MemberClusters by their labels.
                      If omitted, all match.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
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
                  failoverAfter:
                    description: |-
                      failoverAfter restarts the workspace on another member, from its last snapshot, once its own has
                      been silent for this long, such as 2m. It needs an Async home in the hub's store. If omitted, the
                      workspace waits for its member.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be at least 10s
                      rule: duration(self) >= duration('10s')
                  preferredClusters:
                    description: preferredClusters raise the score of some members.
                      Defaults to the kind's. Changing it moves nothing.
                    items:
                      description: PreferredCluster raises the score of some members.
                      properties:
                        cluster:
                          description: cluster names a MemberCluster.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        selector:
                          description: selector picks MemberClusters by their labels.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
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
                        weight:
                          description: |-
                            weight is added to the score, to which load gives from 0 to 100. Of several entries that match a
                            member, the highest counts.
                          format: int32
                          maximum: 100
                          minimum: 1
                          type: integer
                      required:
                      - weight
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of cluster and selector
                        rule: has(self.cluster) != has(self.selector)
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  strategy:
                    description: strategy is Spread or Pack. Defaults to the kind's,
                      then to Spread. Changing it moves nothing.
                    enum:
                    - Spread
                    - Pack
                    type: string
                  tolerations:
                    description: tolerations let the workspace onto members that have
                      taints.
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
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              podTemplate:
                description: podTemplate holds the owner's choices for the pod. Changing
                  it replaces a running pod.
                properties:
                  bucket:
                    description: |-
                      bucket names one that a StorageCluster grants to the namespace. The main container gets its endpoint
                      and keys in the AWS_* variables, and the scheduler prefers a member that holds it.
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
                  env:
                    description: |-
                      env adds variables to the main container. Values are not templates. A name that the kind's
                      extraEnv sets cannot be set here.
                    items:
                      description: EnvVar represents an environment variable present
                        in a Container.
                      properties:
                        name:
                          description: |-
                            Name of the environment variable.
                            May consist of any printable ASCII characters except '='.
                          type: string
                        value:
                          description: |-
                            Variable references $(VAR_NAME) are expanded
                            using the previously defined environment variables in the container and
                            any service environment variables. If a variable cannot be resolved,
                            the reference in the input string will be unchanged. Double $$ are reduced
                            to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e.
                            "$$(VAR_NAME)" will produce the string literal "$(VAR_NAME)".
                            Escaped references will never be expanded, regardless of whether the variable
                            exists or not.
                            Defaults to "".
                          type: string
                        valueFrom:
                          description: Source for the environment variable's value.
                            Cannot be used if value is not empty.
                          properties:
                            configMapKeyRef:
                              description: Selects a key of a ConfigMap.
                              properties:
                                key:
                                  description: The key to select.
                                  type: string
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                                optional:
                                  description: Specify whether the ConfigMap or its
                                    key must be defined
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                            fieldRef:
                              description: |-
                                Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`,
                                spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.
                              properties:
                                apiVersion:
                                  description: Version of the schema the FieldPath
                                    is written in terms of, defaults to "v1".
                                  type: string
                                fieldPath:
                                  description: Path of the field to select in the
                                    specified API version.
                                  type: string
                              required:
                              - fieldPath
                              type: object
                              x-kubernetes-map-type: atomic
                            fileKeyRef:
                              description: |-
                                FileKeyRef selects a key of the env file.
                                Requires the EnvFiles feature gate to be enabled.
                              properties:
                                key:
                                  description: |-
                                    The key within the env file. An invalid key will prevent the pod from starting.
                                    The keys defined within a source may consist of any printable ASCII characters except '='.
                                    During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters.
                                  type: string
                                optional:
                                  default: false
                                  description: |-
                                    Specify whether the file or its key must be defined. If the file or key
                                    does not exist, then the env var is not published.
                                    If optional is set to true and the specified key does not exist,
                                    the environment variable will not be set in the Pod's containers.

                                    If optional is set to false and the specified key does not exist,
                                    an error will be returned during Pod creation.
                                  type: boolean
                                path:
                                  description: |-
                                    The path within the volume from which to select the file.
                                    Must be relative and may not contain the '..' path or start with '..'.
                                  type: string
                                volumeName:
                                  description: The name of the volume mount containing
                                    the env file.
                                  type: string
                              required:
                              - key
                              - path
                              - volumeName
                              type: object
                              x-kubernetes-map-type: atomic
                            resourceFieldRef:
                              description: |-
                                Selects a resource of the container: only resources limits and requests
                                (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.
                              properties:
                                containerName:
                                  description: 'Container name: required for volumes,
                                    optional for env vars'
                                  type: string
                                divisor:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: Specifies the output format of the
                                    exposed resources, defaults to "1"
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                resource:
                                  description: 'Required: resource to select'
                                  type: string
                              required:
                              - resource
                              type: object
                              x-kubernetes-map-type: atomic
                            secretKeyRef:
                              description: Selects a key of a secret in the pod's
                                namespace
                              properties:
                                key:
                                  description: The key of the secret to select from.  Must
                                    be a valid secret key.
                                  type: string
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                                optional:
                                  description: Specify whether the Secret or its key
                                    must be defined
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                      required:
                      - name
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  options:
                    description: options picks an image and a size from the kind's
                      menus.
                    properties:
                      imageConfig:
                        description: imageConfig is an id from the kind's image menu.
                          Defaults to the menu's default.
                        maxLength: 256
                        minLength: 1
                        type: string
                      podConfig:
                        description: podConfig is an id from the kind's size menu.
                          Defaults to the menu's default.
                        maxLength: 256
                        minLength: 1
                        type: string
                    type: object
                  podMetadata:
                    description: |-
                      podMetadata adds labels and annotations to the pod. Where the kind sets the same key, the
                      kind's value is used.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: annotations are added to the pod.
                        maxProperties: 128
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: labels are added to the pod.
                        maxProperties: 128
                        type: object
                    type: object
                  volumes:
                    description: volumes mounts claims, Secrets and ConfigMaps of
                      the workspace's namespace.
                    properties:
                      configMaps:
                        description: configMaps lists ConfigMaps to show as directories,
                          with one file per key.
                        items:
                          description: ConfigMapVolume mounts a ConfigMap.
                          properties:
                            configMapName:
                              description: configMapName names a ConfigMap in the
                                workspace's namespace that the workspace's author
                                may read.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            defaultMode:
                              default: 420
                              description: defaultMode is the files' mode as a decimal
                                number. Defaults to 420, which is 0644.
                              format: int32
                              maximum: 511
                              minimum: 0
                              type: integer
                            mountPath:
                              description: mountPath is the directory in the main
                                container.
                              maxLength: 4096
                              minLength: 2
                              pattern: ^/[^/].*$
                              type: string
                          required:
                          - configMapName
                          - mountPath
                          type: object
                        maxItems: 64
                        type: array
                        x-kubernetes-list-map-keys:
                        - mountPath
                        x-kubernetes-list-type: map
                      data:
                        description: data lists further claims. One claim may appear
                          at several paths.
                        items:
                          description: DataVolume mounts a claim.
                          properties:
                            mountPath:
                              description: mountPath is where the claim appears in
                                the main container.
                              maxLength: 4096
                              minLength: 2
                              pattern: ^/[^/].*$
                              type: string
                            pvcName:
                              description: pvcName names a claim in the workspace's
                                namespace.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            readOnly:
                              default: false
                              description: readOnly mounts the claim read-only. Defaults
                                to false.
                              type: boolean
                          required:
                          - mountPath
                          - pvcName
                          type: object
                        maxItems: 64
                        type: array
                        x-kubernetes-list-map-keys:
                        - mountPath
                        x-kubernetes-list-type: map
                      home:
                        description: |-
                          home is a claim to mount at the kind's home path. Without it or spec.storage, nothing is
                          mounted there, and files are lost when the container stops.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      secrets:
                        description: secrets lists Secrets to show as directories,
                          with one file per key.
                        items:
                          description: SecretVolume mounts a Secret.
                          properties:
                            defaultMode:
                              default: 420
                              description: defaultMode is the files' mode as a decimal
                                number. Defaults to 420, which is 0644.
                              format: int32
                              maximum: 511
                              minimum: 0
                              type: integer
                            mountPath:
                              description: mountPath is the directory in the main
                                container.
                              maxLength: 4096
                              minLength: 2
                              pattern: ^/[^/].*$
                              type: string
                            secretName:
                              description: secretName names a Secret in the workspace's
                                namespace that the workspace's author may read.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - mountPath
                          - secretName
                          type: object
                        maxItems: 64
                        type: array
                        x-kubernetes-list-map-keys:
                        - mountPath
                        x-kubernetes-list-type: map
                    type: object
                type: object
              priority:
                description: |-
                  priority orders the workspaces that wait; higher goes first. Defaults to the kind's, and may exceed
                  that only up to the maxPriority of the namespace's WorkspaceQuota.
                format: int32
                maximum: 1000
                minimum: -1000
                type: integer
              sharing:
                description: |-
                  sharing names those who may enter besides the owner. They can do all that the owner can inside
                  the workspace, but cannot change it. If omitted, the workspace is private.
                properties:
                  groups:
                    description: groups are group names, as the hub's API server knows
                      them.
                    items:
                      maxLength: 512
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  users:
                    description: users are user names, as the hub's API server knows
                      them.
                    items:
                      maxLength: 512
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                type: object
              storage:
                description: |-
                  storage asks for a home that Berth makes and removes, in place of podTemplate.volumes.home. If
                  both are omitted, the kind's storage is copied here when the workspace is created.
                properties:
                  commonClaimName:
                    description: |-
                      commonClaimName names an admin's existing claim, on the member, to hold a Common home. Berth
                      never creates, grows or deletes it. Defaults to the kind's, then to the member's. Immutable.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  copyFrom:
                    description: |-
                      copyFrom names a claim, on a member, whose files a new Async home starts with. The claim is only
                      read, and is not needed once the home has a snapshot. It cannot be added to a home that exists.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  directories:
                    description: |-
                      directories are further places to keep files, beside the home. A persistent one cannot be
                      removed or made ephemeral.
                    items:
                      description: StorageDirectory is a further place for a workspace's
                        files.
                      properties:
                        ephemeral:
                          description: |-
                            ephemeral makes the directory last only as long as the pod. If false, the default, it shares the
                            home's claim.
                          type: boolean
                        mountPath:
                          description: mountPath is where the directory appears in
                            the main container.
                          maxLength: 4096
                          minLength: 2
                          pattern: ^/[^/].*$
                          type: string
                        name:
                          description: name identifies the directory's files, wherever
                            it is mounted. The name "home" is taken.
                          maxLength: 40
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: the name home is taken
                            rule: self != 'home'
                      required:
                      - mountPath
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  retain:
                    description: retain keeps the files on the member when the workspace
                      is deleted. Defaults to the kind's, then to false.
                    type: boolean
                  size:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      size is the size of a PerWorkspace or Async claim, the least size of a common claim that Berth makes, or
                      the limit of an Ephemeral home. A claim can grow but not shrink. Defaults to the kind's, then to
                      the member's storageSize, then to 10Gi; an Ephemeral home has no limit by default.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  snapshots:
                    description: snapshots says when an Async home is saved, and where.
                      Each field defaults to the kind's.
                    properties:
                      exclude:
                        description: |-
                          exclude lists paths, relative to the home, that snapshots leave out, such as .cache. They do not
                          follow the workspace to another member.
                        items:
                          maxLength: 256
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: set
                      interval:
                        description: |-
                          interval is the time between snapshots of a home that has changed, such as 10m, the default. One
                          is also taken at each stop.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be at least 10s
                          rule: duration(self) >= duration('10s')
                      store:
                        description: |-
                          store is Hub, the default, or Member for files that may not leave their cluster. Such a workspace
                          cannot move or fail over. Immutable.
                        enum:
                        - Hub
                        - Member
                        type: string
                    type: object
                  storageClassName:
                    description: |-
                      storageClassName is the class of the claim. Defaults to the kind's, then to the member's
                      storageClassName, then to that cluster's default class. Immutable.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  type:
                    description: |-
                      type is Ephemeral (lost when the pod stops), PerWorkspace (a claim of its own), Common (a
                      directory in a claim that the namespace shares) or Async (a claim of its own, with snapshots in a
                      store). Defaults to the kind's; required if the kind has no storage.
                      Only Ephemeral can change to another type.
                    enum:
                    - Ephemeral
                    - PerWorkspace
                    - Common
                    - Async
                    type: string
                  volume:
                    description: |-
                      volume is what holds an Async home on its node: Claim, the default, or EmptyDir, which loses all
                      changes since the last snapshot if its pod is killed or evicted. Immutable.
                    enum:
                    - Claim
                    - EmptyDir
                    type: string
                required:
                - type
                type: object
                x-kubernetes-validations:
                - message: commonClaimName needs type Common
                  rule: '!has(self.commonClaimName) || self.type == ''Common'''
                - message: snapshots, volume and copyFrom need type Async
                  rule: (!has(self.snapshots) && !has(self.volume) && !has(self.copyFrom))
                    || self.type == 'Async'
                - message: 'an existing claim has its own class: set commonClaimName
                    or storageClassName'
                  rule: '!has(self.commonClaimName) || !has(self.storageClassName)'
                - message: type Ephemeral keeps nothing, so it takes neither storageClassName
                    nor retain
                  rule: self.type != 'Ephemeral' || (!has(self.storageClassName) &&
                    !(has(self.retain) && self.retain))
                - message: 'type Ephemeral keeps nothing: set ephemeral: true on each
                    directory, or use another type'
                  rule: self.type != 'Ephemeral' || !has(self.directories) || self.directories.all(d,
                    has(d.ephemeral) && d.ephemeral)
            required:
            - kind
            type: object
            x-kubernetes-validations:
            - message: set storage or podTemplate.volumes.home, not both
              rule: '!has(self.storage) || !has(self.podTemplate) || !has(self.podTemplate.volumes)
                || !has(self.podTemplate.volumes.home)'
            - message: storage.type cannot change once it is persistent, since that
                would strand the files
              rule: '!has(oldSelf.storage) || oldSelf.storage.type == ''Ephemeral''
                || (has(self.storage) && self.storage.type == oldSelf.storage.type)'
            - message: 'git needs a home to clone into: set storage or podTemplate.volumes.home'
              rule: '!has(self.git) || has(self.storage) || (has(self.podTemplate)
                && has(self.podTemplate.volumes) && has(self.podTemplate.volumes.home))'
          status:
            description: status is what the hub last learned. Only the hub writes
              it.
            properties:
              activity:
                description: activity says when the workspace was last used, and when
                  and why the hub will pause it, or did.
                properties:
                  lastActivity:
                    description: lastActivity is when the workspace was last used.
                      It may lag by some minutes.
                    format: int64
                    type: integer
                  lastActivitySource:
                    description: lastActivitySource says what that use was, such as
                      a busy kernel. Its wording may change.
                    maxLength: 128
                    type: string
                  lastProbe:
                    description: lastProbe is the outcome of the newest probe that
                      was recorded. Later ones had the same result.
                    properties:
                      endTime:
                        description: endTime is when the probe finished.
                        format: int64
                        type: integer
                      message:
                        description: message explains the result to people.
                        maxLength: 4096
                        type: string
                      result:
                        description: result is Success, Failure or Timeout.
                        maxLength: 32
                        type: string
                      startTime:
                        description: startTime is when the probe began.
                        format: int64
                        type: integer
                    type: object
                  lastUpdate:
                    description: lastUpdate is when the newest successful probe that
                      was recorded finished.
                    format: int64
                    type: integer
                  nextPause:
                    description: nextPause is the first pause that will come if the
                      workspace is not used again.
                    properties:
                      generation:
                        description: generation is that of the spec that was paused.
                          Absent for a pause that is yet to come.
                        format: int64
                        type: integer
                      message:
                        description: message explains the pause to people. Its wording
                          may change.
                        maxLength: 1024
                        type: string
                      reason:
                        description: reason is Idle, MaxRunTime or Preempted.
                        maxLength: 32
                        type: string
                      time:
                        description: time is when the pause was decided or, for one
                          that is yet to come, the earliest that it can be.
                        format: int64
                        type: integer
                    required:
                    - reason
                    - time
                    type: object
                  pause:
                    description: pause is present from when the hub decides to pause
                      the workspace until it is resumed.
                    properties:
                      generation:
                        description: generation is that of the spec that was paused.
                          Absent for a pause that is yet to come.
                        format: int64
                        type: integer
                      message:
                        description: message explains the pause to people. Its wording
                          may change.
                        maxLength: 1024
                        type: string
                      reason:
                        description: reason is Idle, MaxRunTime or Preempted.
                        maxLength: 32
                        type: string
                      time:
                        description: time is when the pause was decided or, for one
                          that is yet to come, the earliest that it can be.
                        format: int64
                        type: integer
                    required:
                    - reason
                    - time
                    type: object
                  rules:
                    description: rules is the result of matching the kind's activity
                      rules.
                    properties:
                      pauseWorkspace:
                        description: pauseWorkspace is present while a pausing rule
                          matches.
                        properties:
                          eligibleAfter:
                            description: eligibleAfter is when the workspace will
                              have been seen unused for the rule's idle time. Absent
                              if activity is unknown.
                            format: int64
                            type: integer
                        type: object
                    type: object
                  runningSince:
                    description: |-
                      runningSince is when the workspace first ran after it was created or resumed. A restart or a move
                      does not change it. Absent unless the kind has an activityProbe or maxRunSeconds.
                    format: int64
                    type: integer
                type: object
              cluster:
                description: cluster is the member of the active placement.
                maxLength: 63
                type: string
              conditions:
                description: conditions are Scheduled, StorageReady, Ready, Saved
                  for an Async home, and Cloned with spec.git.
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
              id:
                description: id identifies the workspace on members. It is chosen
                  at random at first placement.
                maxLength: 63
                type: string
              lastRunningTime:
                description: lastRunningTime is when the workspace last became Running,
                  in milliseconds since the epoch.
                format: int64
                type: integer
              move:
                description: move is the present or the latest change of member.
                properties:
                  cause:
                    description: cause is Requested, Unfit, Resumed, Failover or NotStarted.
                    maxLength: 32
                    type: string
                  epoch:
                    description: epoch is the epoch of the copy on that member. No
                      later copy has the same one.
                    format: int64
                    type: integer
                  from:
                    description: from is the member that the workspace leaves.
                    maxLength: 63
                    type: string
                  generation:
                    description: generation is that of the workspace's spec when the
                      move began.
                    format: int64
                    type: integer
                  message:
                    description: message says why a move failed, or what one that
                      succeeded left behind. Its wording may change.
                    maxLength: 4096
                    type: string
                  operation:
                    description: operation is the UID of the WorkspaceOperation that
                      asked for it.
                    maxLength: 128
                    type: string
                  step:
                    description: step is Copying, Stopping, Starting, Succeeded or
                      Failed.
                    maxLength: 32
                    type: string
                  stepTime:
                    description: stepTime is when the step began.
                    format: date-time
                    type: string
                  to:
                    description: to is the member that it goes to. Absent if none
                      could take it.
                    maxLength: 63
                    type: string
                  tried:
                    description: tried lists, for the cause NotStarted, the members
                      that did not start this generation of the spec.
                    items:
                      maxLength: 63
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - cause
                - step
                - stepTime
                type: object
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  state describes.
                format: int64
                type: integer
              overtaken:
                description: overtaken is true while the workspace waits, and so many
                  later ones have passed it that room is kept for it.
                type: boolean
              pauseTime:
                description: pauseTime is when the hub first saw spec.paused, in milliseconds
                  since the epoch. Absent unless paused.
                format: int64
                type: integer
              pendingRestart:
                description: |-
                  pendingRestart is true if the pod was built from an older kind, member default or version of
                  Berth, or if a chosen option has a redirect. Berth does not restart the pod for it.
                type: boolean
              placements:
                description: placements lists the members that hold a copy. An entry
                  leaves only when its member confirms.
                items:
                  description: Placement records a copy of a workspace on a member,
                    and the room reserved for it.
                  properties:
                    arriving:
                      description: arriving is true from when a move or a restore
                        gives the Active copy its epoch until it has all of its files.
                      type: boolean
                    cluster:
                      description: cluster names the member.
                      maxLength: 63
                      type: string
                    epoch:
                      description: epoch orders a workspace's placements. A member
                        refuses orders of an older epoch.
                      format: int64
                      type: integer
                    node:
                      description: node is where the hub found room. The pod prefers
                        it, but may run on another.
                      maxLength: 253
                      type: string
                    nodePool:
                      description: nodePool is set in place of node while the room
                        is on a node that the member's autoscaler is to add.
                      maxLength: 63
                      type: string
                    policy:
                      description: |-
                        policy is a fingerprint of the spec.placement that the member last met. Only a change to that, and
                        none to the member's labels, moves the workspace.
                      maxLength: 32
                      type: string
                    reserved:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: reserved is the room held for the pod, and for
                        local volumes that are yet to be made. Absent while the workspace
                        is paused.
                      type: object
                    restore:
                      description: restore is the UID of the Restore operation that
                        gave the copy its epoch, if one did.
                      maxLength: 128
                      type: string
                    role:
                      description: role is Active for the copy that runs, and Incoming,
                        Retired or Erasing for one that comes or goes.
                      maxLength: 32
                      type: string
                    saved:
                      description: |-
                        saved is the snapshot in the hub's store that has all the files of a stopped copy. While that is
                        head, the workspace can resume without this member.
                      maxLength: 64
                      pattern: ^[0-9a-f]*$
                      type: string
                  required:
                  - cluster
                  - epoch
                  - role
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - cluster
                x-kubernetes-list-type: map
              podTemplateOptions:
                description: podTemplateOptions shows where the kind's redirects lead
                  from the chosen options.
                properties:
                  imageConfig:
                    description: imageConfig resolves the chosen image.
                    properties:
                      desired:
                        description: desired is the id at the end of the redirect
                          chain, or the chosen id if there is no redirect.
                        maxLength: 256
                        minLength: 1
                        type: string
                      redirectChain:
                        description: redirectChain lists the hops from the chosen
                          id to the desired one, in order.
                        items:
                          description: RedirectHop is one step of a redirect chain.
                          properties:
                            source:
                              description: source is the id that the hop leaves.
                              maxLength: 256
                              minLength: 1
                              type: string
                            target:
                              description: target is the id that the hop reaches.
                              maxLength: 256
                              minLength: 1
                              type: string
                          required:
                          - source
                          - target
                          type: object
                        maxItems: 256
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  podConfig:
                    description: podConfig resolves the chosen size.
                    properties:
                      desired:
                        description: desired is the id at the end of the redirect
                          chain, or the chosen id if there is no redirect.
                        maxLength: 256
                        minLength: 1
                        type: string
                      redirectChain:
                        description: redirectChain lists the hops from the chosen
                          id to the desired one, in order.
                        items:
                          description: RedirectHop is one step of a redirect chain.
                          properties:
                            source:
                              description: source is the id that the hop leaves.
                              maxLength: 256
                              minLength: 1
                              type: string
                            target:
                              description: target is the id that the hop reaches.
                              maxLength: 256
                              minLength: 1
                              type: string
                          required:
                          - source
                          - target
                          type: object
                        maxItems: 256
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                type: object
              podTemplatePod:
                description: podTemplatePod describes the pod on the member.
                properties:
                  containers:
                    description: containers lists the pod's containers, injected ones
                      included.
                    items:
                      description: ContainerDetails describes one container of a workspace's
                        pod.
                      properties:
                        lastTermination:
                          description: lastTermination says how the container last
                            ended, if it has been restarted.
                          properties:
                            exitCode:
                              description: exitCode is the process's exit code.
                              format: int32
                              type: integer
                            finishedAt:
                              description: finishedAt is when it ended, by the member's
                                clock.
                              format: date-time
                              type: string
                            memoryLimit:
                              description: memoryLimit is the container's memory limit,
                                if it was killed for memory and had one.
                              maxLength: 64
                              type: string
                            reason:
                              description: reason is the kubelet's word for it, such
                                as OOMKilled or Error.
                              maxLength: 256
                              type: string
                          type: object
                        name:
                          description: name is the container's name.
                          maxLength: 63
                          type: string
                        restarts:
                          description: restarts counts how often the container has
                            been restarted in this pod.
                          format: int32
                          type: integer
                      required:
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  initContainers:
                    description: initContainers lists the pod's init containers and
                      sidecars.
                    items:
                      description: ContainerDetails describes one container of a workspace's
                        pod.
                      properties:
                        lastTermination:
                          description: lastTermination says how the container last
                            ended, if it has been restarted.
                          properties:
                            exitCode:
                              description: exitCode is the process's exit code.
                              format: int32
                              type: integer
                            finishedAt:
                              description: finishedAt is when it ended, by the member's
                                clock.
                              format: date-time
                              type: string
                            memoryLimit:
                              description: memoryLimit is the container's memory limit,
                                if it was killed for memory and had one.
                              maxLength: 64
                              type: string
                            reason:
                              description: reason is the kubelet's word for it, such
                                as OOMKilled or Error.
                              maxLength: 256
                              type: string
                          type: object
                        name:
                          description: name is the container's name.
                          maxLength: 63
                          type: string
                        restarts:
                          description: restarts counts how often the container has
                            been restarted in this pod.
                          format: int32
                          type: integer
                      required:
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  name:
                    description: name is the pod's name. Absent without a pod.
                    maxLength: 253
                    type: string
                  nodeName:
                    description: nodeName is the pod's node. Absent until the member's
                      scheduler has chosen one.
                    maxLength: 253
                    type: string
                  serviceAccountName:
                    description: serviceAccountName is the account that the pod runs
                      as. It is also set while paused.
                    maxLength: 253
                    type: string
                  uid:
                    description: uid tells the pod from earlier ones of the same name.
                    maxLength: 128
                    type: string
                type: object
              reservedStorage:
                anyOf:
                - type: integer
                - type: string
                description: reservedStorage is what a persistent managed home counts
                  for in quotas, from its first placement.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              snapshots:
                description: snapshots describes what a store holds of the home.
                properties:
                  head:
                    description: head is the snapshot that the home would be restored
                      from.
                    properties:
                      cluster:
                        description: cluster is the member that took it.
                        maxLength: 63
                        type: string
                      id:
                        description: id names the snapshot in the home's restic repository.
                        maxLength: 64
                        pattern: ^[0-9a-f]*$
                        type: string
                      reason:
                        description: reason says why it was taken, such as Interval,
                          Final or Rescue. Later versions may add reasons.
                        maxLength: 32
                        type: string
                      size:
                        anyOf:
                        - type: integer
                        - type: string
                        description: size is the sum of its files' sizes.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      time:
                        description: time is when it was stored, by the store's clock.
                        format: date-time
                        type: string
                    required:
                    - id
                    - time
                    type: object
                  items:
                    description: items lists the snapshots, newest first. Of more
                      than 100, the oldest that were not rescued are left out.
                    items:
                      description: Snapshot describes a home at one time.
                      properties:
                        cluster:
                          description: cluster is the member that took it.
                          maxLength: 63
                          type: string
                        id:
                          description: id names the snapshot in the home's restic
                            repository.
                          maxLength: 64
                          pattern: ^[0-9a-f]*$
                          type: string
                        reason:
                          description: reason says why it was taken, such as Interval,
                            Final or Rescue. Later versions may add reasons.
                          maxLength: 32
                          type: string
                        size:
                          anyOf:
                          - type: integer
                          - type: string
                          description: size is the sum of its files' sizes.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        time:
                          description: time is when it was stored, by the store's
                            clock.
                          format: date-time
                          type: string
                      required:
                      - id
                      - time
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  requested:
                    description: requested is the snapshot that answered the latest
                      request for one.
                    properties:
                      id:
                        description: id names a snapshot that has all that the home
                          held when it asked.
                        maxLength: 64
                        pattern: ^[0-9a-f]*$
                        type: string
                      operation:
                        description: operation is the UID of the WorkspaceOperation
                          that asked.
                        maxLength: 128
                        type: string
                    required:
                    - id
                    - operation
                    type: object
                type: object
              state:
                description: state is Pending, Running, Paused, Moving, Terminating,
                  Error or Unknown. Later versions may add states.
                maxLength: 32
                type: string
              stateMessage:
                description: stateMessage explains the state to people. Its wording
                  may change.
                maxLength: 4096
                type: string
              storage:
                description: storage describes a persistent home that Berth manages.
                properties:
                  capacity:
                    anyOf:
                    - type: integer
                    - type: string
                    description: capacity is the size of that claim's volume.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  claimName:
                    description: |-
                      claimName is the claim on the member that holds the files. It is set once that claim has been
                      bound, and from then on Berth never makes it again or uses another, unless the home is Async.
                    maxLength: 253
                    type: string
                  message:
                    description: message explains a home that is nearly full, lacks
                      a class, has not grown as asked, or was restored to a new volume.
                    maxLength: 1024
                    type: string
                  nearlyFull:
                    description: nearlyFull is true if little room is left for them.
                    type: boolean
                  used:
                    anyOf:
                    - type: integer
                    - type: string
                    description: used is roughly what the workspace's files took when
                      they were last measured, while it ran.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                type: object
              url:
                description: |-
                  url opens the first port of the workspace's image, wherever it runs. Absent if the image has no
                  port, or the hub has not been told its address.
                maxLength: 1024
                type: string
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.kind
    - jsonPath: .spec.owner
    - jsonPath: .status.cluster
    served: true
    storage: true
    subresources:
      status: {}
