apiVersion: berth.dev/v1alpha1
kind: WorkspaceKind
metadata: {name: notebook}
spec:
  spawner: {displayName: Notebook, description: JupyterLab with SciPy}
  activityRules:
    - match: {matchNamespace: {selector: {matchLabels: {tier: research}}}}
      config: {secondsSinceActive: 28800}
      effect: {pauseWorkspace: true}
  filterRules:
    - scope: POD_CONFIG
      match: [{matchNamespace: {selector: {matchLabels: {tier: students}}}}]
      effect: {api: {deny: true}}
  scheduling:
    clusterSelector: {matchLabels: {region: eu}}
    strategy: Pack
    preferredClusters: [{cluster: east, weight: 10}]
    priority: 1
    startTimeoutSeconds: 600
    preemptibleAfterIdleSeconds: 3600
  podTemplate:
    podMetadata: {labels: {app: notebook}}
    ports: [{id: lab, protocol: HTTP, defaultDisplayName: JupyterLab}]
    activityProbe:
      probeIntervalSeconds: 300
      minProbeIntervalSeconds: 60
      jupyter: {lastActivity: true, portId: lab}
    volumeMounts: {home: /home/jovyan}
    extraEnv: [{name: NB_PREFIX, value: '{{ httpPathPrefix "lab" }}'}]
    extraVolumes: [{name: scratch, emptyDir: {}}]
    extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
    sharedMemorySize: 1Gi
    securityContext: {runAsUser: 1000, fsGroup: 100}
    containerSecurityContext: {allowPrivilegeEscalation: false}
    options:
      imageConfig:
        spawner: {default: scipy-2}
        values:
          - id: scipy-1
            spawner: {displayName: SciPy 1}
            redirect: {to: scipy-2}
            spec: {image: "registry.example.com/scipy:1", ports: [{id: lab, port: 8888}]}
          - id: scipy-2
            spawner: {displayName: SciPy 2}
            spec: {image: "registry.example.com/scipy:2", imagePullPolicy: Always, ports: [{id: lab, port: 8888}]}
      podConfig:
        spawner: {default: small}
        values:
          - id: small
            spawner: {displayName: Small, description: One core}
            spec: {nodeSelector: {pool: cpu}, resources: {requests: {cpu: "1", memory: 2Gi}}}
---
apiVersion: berth.dev/v1alpha1
kind: Workspace
metadata: {name: thesis, namespace: default}
spec:
  kind: notebook
  displayName: Thesis
  owner: ada
  sharing: {users: [grace], groups: [lab]}
  paused: true
  deferUpdates: true
  priority: 5
  podTemplate:
    options: {imageConfig: scipy-1, podConfig: small}
    podMetadata: {labels: {project: thesis}, annotations: {example.com/cost-centre: "7"}}
    env: [{name: EDITOR, value: vim}]
    bucket: datasets
    volumes:
      data: [{pvcName: genomes, mountPath: /data, readOnly: true}]
      secrets: [{secretName: token, mountPath: /secrets, defaultMode: 288}]
      configMaps: [{configMapName: settings, mountPath: /settings}]
  storage:
    type: Async
    size: 20Gi
    storageClassName: fast
    retain: true
    volume: Claim
    directories: [{name: conda, mountPath: /opt/conda}, {name: cache, mountPath: /cache, ephemeral: true}]
    snapshots: {interval: 5m0s, exclude: [.cache], store: Hub}
  git: {url: "https://git.example.com/ada/thesis.git", ref: main, directory: thesis, secretName: git}
  placement:
    clusterSelector: {matchLabels: {region: eu}}
    preferredClusters: [{selector: {matchLabels: {gpu: "true"}}, weight: 50}]
    strategy: Spread
    tolerations: [{key: team, operator: Exists}]
    failoverAfter: 15m0s
status:
  observedGeneration: 1
  state: Moving
  stateMessage: Moving to west
  url: https://berth.example.com/workspace/connect/default/thesis/lab/
  id: thesis-1
  cluster: east
  placements:
    - {cluster: east, epoch: 1, role: Active, node: node-1, reserved: {cpu: "1"}, saved: 16a0eeb0791b6c92451fd284dd9f599e0a7dbe7f6ebea6e2d2d06c7f74aec112}
    - {cluster: west, epoch: 2, role: Incoming, nodePool: gpu, arriving: true}
  reservedStorage: 20Gi
  conditions: [{type: Ready, status: "True", reason: Available, message: All is well, observedGeneration: 1, lastTransitionTime: "2026-01-02T03:04:05Z"}]
  pendingRestart: true
  pauseTime: 1767323045000
  lastRunningTime: 1767323045000
  podTemplateOptions: {imageConfig: {desired: scipy-2, redirectChain: [{source: scipy-1, target: scipy-2}]}}
  podTemplatePod: {name: thesis-0, nodeName: node-1, containers: [{name: main, restarts: 1}]}
  storage: {claimName: thesis-home, capacity: 20Gi, used: 19Gi, nearlyFull: true}
  snapshots:
    head: {id: 16a0eeb0791b6c92451fd284dd9f599e0a7dbe7f6ebea6e2d2d06c7f74aec112, time: "2026-01-02T03:04:05Z", size: 19Gi, reason: Final, cluster: east}
  activity:
    lastActivity: 1767323045000
    lastActivitySource: a busy kernel
    lastProbe: {startTime: 1767323045000, endTime: 1767323045100, result: Success}
---
apiVersion: berth.dev/v1alpha1
kind: WorkspaceOperation
metadata: {name: move, namespace: default}
spec: {workspace: thesis, type: Move, move: {cluster: west, discardFiles: true}}
---
apiVersion: berth.dev/v1alpha1
kind: WorkspaceOperation
metadata: {name: restore, namespace: default}
spec: {workspace: thesis, type: Restore, restore: {snapshot: 16a0eeb0791b6c92451fd284dd9f599e0a7dbe7f6ebea6e2d2d06c7f74aec112, path: notes.txt}}
status: {state: Succeeded, stateMessage: Restored, snapshot: 16a0eeb0791b6c92451fd284dd9f599e0a7dbe7f6ebea6e2d2d06c7f74aec112, completionTime: "2026-01-02T03:04:05Z"}
---
apiVersion: berth.dev/v1alpha1
kind: WorkspaceOperation
metadata: {name: clone, namespace: default}
spec: {workspace: thesis, type: Clone, clone: {name: thesis-copy, snapshot: 16a0eeb0791b6c92451fd284dd9f599e0a7dbe7f6ebea6e2d2d06c7f74aec112}}
---
apiVersion: berth.dev/v1alpha1
kind: WorkspaceOperation
metadata: {name: undelete, namespace: default}
spec: {workspace: thesis, type: Undelete, undelete: {id: thesis-1}}
---
apiVersion: berth.dev/v1alpha1
kind: WorkspaceQuota
metadata: {name: team, namespace: default}
spec:
  total: {workspaces: "20", cpu: "64", memory: 256Gi, nvidia.com/gpu: "8", storage: 2Ti}
  perOwner: {workspaces: "3"}
  maxPriority: 10
status: {observedGeneration: 1, summary: 1 of 20 workspaces, used: {workspaces: "1"}, owners: [{owner: ada, used: {workspaces: "1"}}], waiting: 2}
---
apiVersion: berth.dev/v1alpha1
kind: MemberCluster
metadata: {name: east, labels: {region: eu}}
spec:
  unschedulable: true
  drain: {cluster: west, parallel: 2}
  removeOrphans: [{id: old-1, erase: true}]
  taints: [{key: team, value: ml, effect: NoSchedule}]
  namespaceSelector: {matchLabels: {tier: research}}
  autoscaling:
    nodePools:
      - {name: gpu, maxNodes: 4, allocatable: {cpu: "8", memory: 64Gi}, labels: {pool: gpu}, taints: [{key: gpu, effect: NoSchedule}]}
  defaults:
    storageClassName: fast
    storageSize: 20Gi
    commonClaimName: homes
    registryMirror: registry.example.com/mirror
    imagePullSecrets: [registry]
    env: [{name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}]
    namespaceLabels: {pod-security.kubernetes.io/enforce: restricted}
status:
  conditions: [{type: Ready, status: "True", reason: Available, message: All is well, observedGeneration: 1, lastTransitionTime: "2026-01-02T03:04:05Z"}]
  clusterID: 0b6a7c1e-3f55-4c0a-9d57-2f1f0c9a4e11
  agentVersion: v0.1.0
  kubernetesVersion: v1.34.3
  nodes: 3
  allocatable: {cpu: "24"}
  free: {cpu: "23"}
  workspaces: 1
  orphanCount: 1
  orphans: [{id: old-1, namespace: default, name: old, owner: ada}]
---
apiVersion: berth.dev/v1alpha1
kind: LocalStorage
metadata: {name: local}
spec:
  clusterSelector: {matchLabels: {region: eu}}
  storageClass: {name: berth-local, isDefault: true, reclaimPolicy: Retain}
  localPath: [/var/lib/berth]
  nodeSelector: {disk: nvme}
  tolerations: [{key: storage, operator: Exists}]
  enforceSize: true
status:
  observedGeneration: 1
  conditions: [{type: Ready, status: "True", reason: Available, message: All is well, observedGeneration: 1, lastTransitionTime: "2026-01-02T03:04:05Z"}]
  members: [{cluster: east, nodes: 3, volumes: 2, boundVolumes: 1, reserved: 40Gi, free: 1Ti}]
---
apiVersion: berth.dev/v1alpha1
kind: StorageCluster
metadata: {name: main}
spec:
  member: east
  reclaimPolicy: Retain
  nodes: [{name: node-1}, {name: node-2, disks: {devices: [/dev/sdb]}}, {name: node-3}]
  disks: {directories: [/mnt/data]}
  metadata: {claim: {storageClassName: fast, size: 10Gi}}
  masters: 3
  copies: 2
  placement: {tolerations: [{key: storage, operator: Exists}]}
  profile: Large
  resources: {filer: {requests: {memory: 1Gi}}}
  network: {hostNetwork: true, interface: eth1}
  image: registry.example.com/seaweedfs:1
  buckets: [{name: datasets, grants: [{namespace: default}, {namespace: students, readOnly: true}]}, {name: disks}]
  linkService: {type: LoadBalancer}
  timeoutSeconds: 900
status:
  observedGeneration: 1
  conditions: [{type: Ready, status: "True", reason: Available, message: All is well, observedGeneration: 1, lastTransitionTime: "2026-01-02T03:04:05Z"}]
  capacity: 3Ti
  used: 1Ti
  nodes: [{name: node-1, ready: true, capacity: 1Ti}]
  metadataNode: node-1
---
apiVersion: berth.dev/v1alpha1
kind: StorageGateway
metadata: {name: s3}
spec:
  storageCluster: main
  protocol: S3
  instances: 2
  port: 8443
  service: {type: LoadBalancer, host: s3.example.com, annotations: {example.com/internal: "true"}}
  tls: {secretName: s3-certificate}
status: {observedGeneration: 1, member: east, endpoint: "https://s3.berth-storage:8443", readyInstances: 2}
---
apiVersion: berth.dev/v1alpha1
kind: StorageGateway
metadata: {name: backup}
spec: {storageCluster: main, protocol: SiteLink, bucket: datasets, siteLink: {remote: backup, direction: Send, route: Relayed}}
---
apiVersion: berth.dev/v1alpha1
kind: StorageGateway
metadata: {name: nfs}
spec: {storageCluster: main, protocol: NFS, bucket: datasets, nfs: {clients: [192.0.2.0/24], readOnly: true}}
---
apiVersion: berth.dev/v1alpha1
kind: StorageGateway
metadata: {name: disk}
spec: {storageCluster: main, protocol: ISCSI, bucket: disks, iscsi: {size: 10Gi}}
