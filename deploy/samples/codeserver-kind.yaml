apiVersion: berth.dev/v1alpha1
kind: WorkspaceKind
metadata:
  name: codeserver
spec:
  spawner:
    displayName: code-server
    description: VS Code in the browser.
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
      - id: codeserver
        protocol: HTTP
        defaultDisplayName: code-server
        httpProxy:
          removePathPrefix: true
    activityProbe:
      probeIntervalSeconds: 300
      minProbeIntervalSeconds: 60
      podExec:
        # The gateway sees typing, so this adds only what terminals print. code-server's own heartbeat
        # would not do: it goes on for as long as a tab is open.
        script: |
          #!/bin/sh
          set -e
          terminal=$(ls -t /dev/pts/[0-9]* 2>/dev/null | head -n 1)
          if [ -z "$terminal" ]; then
            echo '{"has_activity": false}'
          else
            date -u -r "$terminal" '+{"last_activity": "%Y-%m-%dT%H:%M:%SZ"}'
          fi >"$OUTPUT_JSON_PATH"
    volumeMounts:
      home: /home/coder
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
          default: codeserver
        values:
          - id: codeserver
            spawner:
              displayName: code-server
            spec:
              image: berth.local/codeserver:dev
              ports:
                - {id: codeserver, port: 8080}
      podConfig:
        spawner:
          default: small
        values:
          - id: small
            spawner:
              displayName: Small
              description: 100m CPU and 256Mi of memory, which may grow to 2Gi.
            spec:
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 2Gi}
          - id: large
            spawner:
              displayName: Large
              description: 2 CPU and 4Gi of memory, which may grow to 8Gi.
            spec:
              resources:
                requests: {cpu: 2, memory: 4Gi}
                limits: {memory: 8Gi}
