apiVersion: berth.dev/v1alpha1
kind: WorkspaceKind
metadata:
  name: shell
spec:
  spawner:
    displayName: Shell
    description: A tiny image with a shell and an HTTP port.
  podTemplate:
    ports:
      - id: http
        protocol: HTTP
        defaultDisplayName: HTTP
        httpProxy:
          removePathPrefix: true
    volumeMounts:
      home: /home/user
    securityContext:
      runAsNonRoot: true
      runAsUser: 1000
      runAsGroup: 1000
      fsGroup: 1000
      seccompProfile:
        type: RuntimeDefault
    containerSecurityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop: [ALL]
    options:
      imageConfig:
        spawner:
          default: shell
        values:
          - id: shell
            spawner:
              displayName: Shell
            spec:
              image: berth.local/shell:dev
              ports:
                - {id: http, port: 8080}
      podConfig:
        spawner:
          default: small
        values:
          - id: small
            spawner:
              displayName: Small
              description: 10m CPU and 16Mi of memory, which may grow to 256Mi.
            spec:
              resources:
                requests: {cpu: 10m, memory: 16Mi}
                limits: {memory: 256Mi}
          - id: medium
            spawner:
              displayName: Medium
              description: 100m CPU and 128Mi of memory, which may grow to 512Mi.
            spec:
              resources:
                requests: {cpu: 100m, memory: 128Mi}
                limits: {memory: 512Mi}
