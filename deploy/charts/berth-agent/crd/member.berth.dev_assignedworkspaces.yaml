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
          it, and undoes edits. Deleting it removes the pod, but never a claim; the hub assigns it again unless
          it is an orphan.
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
              defaults:
                description: defaults are the MemberCluster's defaults.
                properties:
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
                      storageClassName is the class of claims made from templates that name none. If omitted, the
                      member's default class is used.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                type: object
              intent:
                description: |-
                  intent is a fingerprint of the owner's own choices. A pod made under another intent is replaced;
                  any other change to the template waits for a restart.
                maxLength: 63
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
          status:
            description: status is what the agent has observed, and reports to the
              hub.
            properties:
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
