---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: assignedworkspaces.member.berth.dev
spec:
  group: member.berth.dev
  names:
    categories:
    - berth
    kind: AssignedWorkspace
    listKind: AssignedWorkspaceList
    plural: assignedworkspaces
    shortNames:
    - aws
    singular: assignedworkspace
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.name
      name: Workspace
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.owner
      name: Owner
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
          AssignedWorkspace is a member's copy of a hub Workspace, named by the workspace's id. The agent writes
          it, and undoes edits. Deleting it removes the pod, and the hub assigns it again unless it is an orphan.
          Its managed home is erased only if it has the annotation member.berth.dev/erase=true.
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
              copy:
                description: |-
                  copy says what this member's copy of the home is for. It is present for an Async home, and otherwise
                  only during a move: an Active copy that is not leaving has then yet to receive its last changes.
                properties:
                  epoch:
                    description: epoch is the copy's epoch.
                    format: int64
                    type: integer
                  leavingFor:
                    description: |-
                      leavingFor is the epoch of the Incoming copy, while this Active one is the source of a move. The
                      files here are then the real ones, whatever the store holds.
                    format: int64
                    type: integer
                  request:
                    description: request asks for a snapshot of a home whose store
                      is on this member. Each new value asks once.
                    maxLength: 128
                    type: string
                  restore:
                    description: |-
                      restore is what a home whose store is on this member restores before it starts in this epoch. It
                      counts only if it comes with the epoch.
                    properties:
                      path:
                        description: path limits it to one file or directory.
                        maxLength: 4096
                        type: string
                      snapshot:
                        description: snapshot is the one to restore.
                        maxLength: 64
                        pattern: ^[0-9a-f]*$
                        type: string
                    required:
                    - snapshot
                    type: object
                  role:
                    description: |-
                      role is Active for the copy that may run and commit snapshots. An Incoming one follows the head
                      snapshot, and its pod waits to start until it is Active. A Retired one has no pod, and stores its
                      unsaved changes as a rescued snapshot.
                    maxLength: 32
                    type: string
                  stop:
                    description: stop ends the pod of a move's source and saves its
                      files, as a pause does.
                    type: boolean
                required:
                - epoch
                - role
                type: object
              defaults:
                description: defaults are the MemberCluster's defaults.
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
              homeClaim:
                description: homeClaim is the claim that the hub knows to have held
                  the home. It is never made again, unless the home is Async.
                maxLength: 253
                type: string
              intent:
                description: |-
                  intent is a fingerprint of the owner's own choices. A pod made under another intent is replaced;
                  any other change to the template waits for a restart.
                maxLength: 63
                type: string
              kind:
                description: kind and options are the workspace's. They have no effect
                  here, and let a hub that has lost it make it again.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              name:
                description: name is the workspace's name on the hub. Immutable.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: name is immutable
                  rule: self == oldSelf
              namespace:
                description: namespace is the workspace's namespace, on the hub and
                  here. Immutable.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: namespace is immutable
                  rule: self == oldSelf
              options:
                description: WorkspaceOptions is one pick from each of a kind's menus.
                properties:
                  imageConfig:
                    description: imageConfig is an id from the kind's image menu.
                      Defaults to the menu's default.
                    maxLength: 256
                    minLength: 1
                    type: string
                  podConfig:
                    description: podConfig is an id from the kind's size menu. Defaults
                      to the menu's default.
                    maxLength: 256
                    minLength: 1
                    type: string
                type: object
              owner:
                description: owner is the user whom the workspace belongs to.
                maxLength: 512
                type: string
              paused:
                description: paused is true if there is to be no pod.
                type: boolean
              preferredNode:
                description: preferredNode is where the hub reserved room. It does
                  not affect a pod that exists.
                maxLength: 253
                type: string
              replacePods:
                description: replacePods lists the UIDs of pods that operations have
                  asked to replace.
                items:
                  description: |-
                    UID is a type that holds unique ID values, including UUIDs.  Because we
                    don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                    intent and helps make sure that UIDs and names do not get conflated.
                  maxLength: 128
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-list-type: set
              storage:
                description: storage is the home to make, if Berth manages it.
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
              template:
                description: |-
                  template merges the kind, the chosen options and the owner's choices. The hub has checked it
                  against the schemas of those kinds.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
            required:
            - name
            - namespace
            - template
            type: object
            x-kubernetes-map-type: atomic
            x-kubernetes-validations:
            - message: the member's copy has a persistent home of another storage.type,
                and changing it would strand the files
              rule: '!has(oldSelf.storage) || oldSelf.storage.type == ''Ephemeral''
                || (has(self.storage) && self.storage.type == oldSelf.storage.type)'
          status:
            description: status is what the agent has observed, and reports to the
              hub.
            properties:
              copy:
                description: copy describes the files, if the spec has a copy.
                properties:
                  answer:
                    description: answer is the last request that a store on this member
                      has answered.
                    properties:
                      request:
                        description: request is the copy's request.
                        maxLength: 128
                        type: string
                      snapshot:
                        description: snapshot has the files as they were after the
                          request.
                        maxLength: 64
                        pattern: ^[0-9a-f]*$
                        type: string
                    required:
                    - request
                    - snapshot
                    type: object
                  epoch:
                    description: epoch and leavingFor are those of the copy that this
                      describes.
                    format: int64
                    type: integer
                  holds:
                    description: holds is the snapshot that the files were last saved
                      as or completely restored from, in this epoch.
                    maxLength: 64
                    pattern: ^[0-9a-f]*$
                    type: string
                  inPlace:
                    description: inPlace is true once an Active copy's files are complete,
                      so that it can start without the store.
                    type: boolean
                  leavingFor:
                    format: int64
                    type: integer
                  problem:
                    description: problem says why the last snapshot or restore failed.
                      It is tried again.
                    maxLength: 1024
                    type: string
                  progress:
                    description: progress describes a transfer that is under way,
                      such as "1.2Gi of 4Gi restored".
                    maxLength: 256
                    type: string
                  settled:
                    description: |-
                      settled is true if nothing runs that could change the files, and the store has all that they hold:
                      an Active copy is paused or stopped, and the same as holds, and a Retired one was unchanged, is rescued, or
                      never had files.
                    type: boolean
                  snapshots:
                    description: snapshots describes what a store on this member holds.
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
                            description: id names a snapshot that has all that the
                              home held when it asked.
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
                  stale:
                    description: stale is true if changes have gone unsaved for more
                      than two intervals.
                    type: boolean
                  stuck:
                    description: |-
                      stuck is true if trying again will not mend the problem, as with a file that cannot be read, a full
                      store or disk, or damaged data.
                    type: boolean
                  witness:
                    description: witness changes whenever a pod may have run since.
                      It tells a restarted agent that settled still holds.
                    maxLength: 63
                    type: string
                type: object
              git:
                description: git is present once the pod has tried to clone the template's
                  repository.
                properties:
                  cloned:
                    description: cloned is true if the home has had the repository,
                      now or earlier.
                    type: boolean
                  message:
                    description: message says where it is, or why it is not there.
                    maxLength: 1024
                    type: string
                type: object
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              pendingRestart:
                description: pendingRestart is true if a new pod would differ from
                  the present one.
                type: boolean
              pod:
                description: pod describes the workspace's pod.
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
              reason:
                description: reason is the cause of the state, in one word for programs.
                maxLength: 63
                type: string
              requests:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: |-
                  requests is the room that the pod takes on its node, injected containers and overhead included.
                  Absent unless it is on a node and has not ended.
                type: object
              state:
                description: state is the workspace's state, as on the hub.
                maxLength: 32
                type: string
              stateMessage:
                description: stateMessage explains the state to people.
                maxLength: 4096
                type: string
              statefulSetGeneration:
                description: |-
                  statefulSetGeneration is the StatefulSet's generation after the agent last wrote it. Any other
                  generation is drift.
                format: int64
                type: integer
              storage:
                description: storage describes a persistent managed home.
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
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
