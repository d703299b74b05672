apiVersion: berth.dev/v1alpha1
kind: WorkspaceKind
metadata:
  name: jupyterlab
spec:
  spawner:
    displayName: JupyterLab
    description: Notebooks, terminals and a file browser.
  # A pause empties a home that is not persistent, so only namespaces with this label get one.
  activityRules:
    - match:
        matchNamespace:
          selector:
            matchLabels: {pause-idle-workspaces: "true"}
      config: {secondsSinceActive: 28800}
      effect: {pauseWorkspace: true}
  podTemplate:
    ports:
      - id: jupyterlab
        protocol: HTTP
        defaultDisplayName: JupyterLab
    activityProbe:
      probeIntervalSeconds: 300
      minProbeIntervalSeconds: 60
      jupyter: {lastActivity: true, portId: jupyterlab}
    volumeMounts:
      home: /home/jovyan
    extraEnv:
      # The image serves under this path.
      - name: NB_PREFIX
        value: '{{ httpPathPrefix "jupyterlab" }}'
    securityContext:
      runAsNonRoot: true
      runAsUser: 1000
      runAsGroup: 100
      fsGroup: 100
      seccompProfile:
        type: RuntimeDefault
    containerSecurityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop: [ALL]
    options:
      imageConfig:
        spawner:
          default: python
        values:
          - id: python
            spawner:
              displayName: Python
            spec:
              image: berth.local/jupyterlab:dev
              ports:
                - {id: jupyterlab, port: 8888}
      podConfig:
        spawner:
          default: small
        values:
          - id: small
            spawner:
              displayName: Small
              description: 100m CPU and 256Mi of memory, which may grow to 1Gi.
            spec:
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 1Gi}
          - id: medium
            spawner:
              displayName: Medium
              description: 500m CPU and 1Gi of memory, which may grow to 2Gi.
            spec:
              resources:
                requests: {cpu: 500m, memory: 1Gi}
                limits: {memory: 2Gi}
          - id: large
            spawner:
              displayName: Large
              description: 2 CPU and 4Gi of memory, which may grow to 8Gi.
            spec:
              resources:
                requests: {cpu: 2, memory: 4Gi}
                limits: {memory: 8Gi}
