# a.yaml:18: Notebook research/thesis: metadata.annotations[notebooks.kubeflow.org/creator]: "user@example.com" becomes spec.owner; check that the hub knows the user by this name, and apply as that user or an admin
# a.yaml:25: Notebook research/thesis: spec.template.spec.serviceAccountName: account "default-editor" must exist in the workspace's namespace on the member; Berth does not make it
# a.yaml:73: PersistentVolumeClaim research/thesis-workspace: spec.volumeName: the claim was bound, so Berth never makes it again and its workspaces wait for the member that has it; join the old cluster and label the namespace there berth.dev/managed=true
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations:
    berth.dev/created: "true"
  name: thesis-workspace
  namespace: research
spec:
  accessModes:
    - ReadWriteOnce
  resources:
    requests:
      storage: 5Gi
  selector:
    matchExpressions:
      - key: berth.dev/created
        operator: Exists
      - key: berth.dev/created
        operator: DoesNotExist
  storageClassName: ""
---
apiVersion: berth.dev/v1alpha1
kind: WorkspaceKind
metadata:
  name: notebook-2a779ba8ac50a615
spec:
  podTemplate:
    containerSecurityContext: {}
    extraEnv:
      - name: NB_PREFIX
        value: '{{ httpPathPrefix "notebook" }}'
    extraVolumeMounts:
      - mountPath: /dev/shm
        name: dshm
    extraVolumes:
      - emptyDir:
          medium: Memory
        name: dshm
    options:
      imageConfig:
        spawner:
          default: default
        values:
          - id: default
            spawner:
              displayName: rstudio:4.4
            spec:
              image: registry.example.com/rstudio:4.4
              imagePullPolicy: IfNotPresent
              ports:
                - id: notebook
                  port: 8888
      podConfig:
        spawner:
          default: default
        values:
          - id: default
            spawner:
              displayName: As imported
            spec:
              resources:
                requests:
                  cpu: 500m
                  memory: 1Gi
    ports:
      - defaultDisplayName: Notebook
        httpProxy:
          removePathPrefix: true
          requestHeaders:
            set:
              X-RStudio-Root-Path: '{{ httpPathPrefix "notebook" }}'
        id: notebook
        protocol: HTTP
    securityContext:
      fsGroup: 100
    serviceAccount:
      name: default-editor
    sharedMemorySize: "0"
    volumeMounts:
      home: /home/jovyan
    workingDir: /home/jovyan
  spawner:
    description: Imported from a Kubeflow Notebook.
    displayName: rstudio:4.4
    hidden: true
---
apiVersion: berth.dev/v1alpha1
kind: Workspace
metadata:
  annotations:
    example.com/cost-centre: "0042"
    notebooks.kubeflow.org/creator: user@example.com
    notebooks.kubeflow.org/http-headers-request-set: '{"X-RStudio-Root-Path":"/notebook/research/thesis/"}'
    notebooks.kubeflow.org/http-rewrite-uri: /
  labels:
    app: thesis
  name: thesis
  namespace: research
spec:
  deferUpdates: true
  kind: notebook-2a779ba8ac50a615
  owner: user@example.com
  paused: true
  podTemplate:
    env:
      - name: GREETING
        value: grüße {{ you }}
    options:
      imageConfig: default
      podConfig: default
    podMetadata:
      annotations:
        example.com/cost-centre: "0042"
      labels:
        app: thesis
    volumes:
      data:
        - mountPath: /data
          pvcName: genomes
          readOnly: true
      home: thesis-workspace
