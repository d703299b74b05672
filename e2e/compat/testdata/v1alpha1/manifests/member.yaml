apiVersion: member.berth.dev/v1alpha1
kind: AssignedWorkspace
metadata: {name: thesis-1}
spec:
  namespace: default
  name: thesis
  owner: ada
  kind: notebook
  options: {imageConfig: scipy-2, podConfig: small}
  paused: true
  intent: 5d41402abc4b2a76b971
  replacePods: [7e0c2a54-6f0d-4b0e-8a3c-51d6f3b1c902]
  preferredNode: node-1
  storage: {type: Async, size: 20Gi, retain: true, snapshots: {interval: 5m0s, exclude: [.cache], store: Hub}}
  homeClaim: thesis-home
  copy: {role: Active, epoch: 1, leavingFor: 2, stop: true, request: asked, restore: {snapshot: 16a0eeb0791b6c92451fd284dd9f599e0a7dbe7f6ebea6e2d2d06c7f74aec112, path: notes.txt}}
  defaults: {storageClassName: fast, registryMirror: registry.example.com/mirror}
  template:
    podMetadata: {labels: {app: notebook}}
    image: {image: "registry.example.com/scipy:2", ports: [{id: lab, port: 8888}]}
    size: {resources: {requests: {cpu: "1", memory: 2Gi}}}
    command: [start]
    args: [--lab]
    workingDir: /home/jovyan
    lifecycle: {preStop: {exec: {command: [sync]}}}
    env: [{name: EDITOR, value: vim}]
    envFrom: [{secretRef: {name: token}}]
    activityProbe: {intervalSeconds: 300, retrySeconds: 60, jupyter: {port: 8888, basePath: /lab/}}
    homePath: /home/jovyan
    git: {url: "https://git.example.com/ada/thesis.git"}
    volumes: {data: [{pvcName: genomes, mountPath: /data}], configMaps: [{configMapName: settings, mountPath: /settings}]}
    extraVolumes: [{name: scratch, emptyDir: {}}]
    extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
    sharedMemorySize: 1Gi
    initContainers: [{name: prepare, image: "registry.example.com/prepare:1"}]
    sidecars: [{name: proxy, image: "registry.example.com/proxy:1"}]
    imagePullSecrets: [{name: registry}]
    runtimeClassName: sandbox
    priorityClassName: interactive
    securityContext: {runAsUser: 1000}
    containerSecurityContext: {allowPrivilegeEscalation: false}
status:
  observedGeneration: 1
  state: Paused
  reason: Paused
  stateMessage: Paused by its owner
  pendingRestart: true
  pod:
    name: thesis-0
    uid: 7e0c2a54-6f0d-4b0e-8a3c-51d6f3b1c902
    nodeName: node-1
    containers: [{name: main, restarts: 1, lastTermination: {reason: OOMKilled, exitCode: 137, finishedAt: "2026-01-02T03:04:05Z", memoryLimit: 2Gi}}]
  requests: {cpu: "1"}
  storage: {claimName: thesis-home, capacity: 20Gi}
  copy:
    epoch: 1
    leavingFor: 2
    witness: 7e0c2a54-6f0d-4b0e-8a3c-51d6f3b1c902
    holds: 16a0eeb0791b6c92451fd284dd9f599e0a7dbe7f6ebea6e2d2d06c7f74aec112
    inPlace: true
    settled: true
    progress: 1 GiB saved
    problem: The store is full
    stuck: true
    stale: true
    answer: {request: asked, snapshot: 16a0eeb0791b6c92451fd284dd9f599e0a7dbe7f6ebea6e2d2d06c7f74aec112}
  git: {cloned: true}
  statefulSetGeneration: 3
---
apiVersion: member.berth.dev/v1alpha1
kind: AssignedLocalStorage
metadata: {name: local}
spec:
  storageClass: {name: berth-local, isDefault: true}
  localPath: [/var/lib/berth]
  enforceSize: true
  closed: true
  defaults: {imagePullSecrets: [registry]}
status: {observedGeneration: 1, nodes: 3, volumes: 2, boundVolumes: 1, reserved: 40Gi, free: 1Ti}
---
apiVersion: member.berth.dev/v1alpha1
kind: AssignedStorageCluster
metadata: {name: main}
spec:
  allNodes: true
  disks: {directories: [/mnt/data]}
  buckets: [{name: datasets}]
  erase: true
  defaults: {imagePullSecrets: [registry]}
status: {observedGeneration: 1, settled: 5d41402abc4b2a76b971, changingSince: "2026-01-02T03:04:05Z", capacity: 3Ti, nodes: [{name: node-1, leaving: true}]}
---
apiVersion: member.berth.dev/v1alpha1
kind: AssignedStorageGateway
metadata: {name: backup}
spec:
  gateway: {storageCluster: main, protocol: SiteLink, bucket: datasets, siteLink: {remote: backup, direction: Both, route: Direct}}
  remote: {http: "backup.example.com:8888", rpc: "backup.example.com:18888"}
status: {observedGeneration: 1, readyInstances: 1, lagSeconds: 4}
---
apiVersion: member.berth.dev/v1alpha1
kind: LocalNode
metadata: {name: local.node-1}
spec: {storage: local, node: node-1}
status:
  paths: [{path: /var/lib/berth, fileSystem: "2049", capacity: 1Ti}, {path: /mnt/gone, problem: It is not a directory}]
---
apiVersion: member.berth.dev/v1alpha1
kind: LocalVolume
metadata: {name: pvc-3c1d9f0a-52b7-4e46-b0f1-8a6e7d2c4b35}
spec:
  storage: local
  node: node-1
  path: /var/lib/berth
  enforceSize: true
  size: 20Gi
  claim: {namespace: default, name: thesis-home, uid: 3c1d9f0a-52b7-4e46-b0f1-8a6e7d2c4b35}
  published: true
  wipe: false
status: {size: 20Gi}
