apiVersion: kubeflow.org/v1beta1
kind: WorkspaceKind
metadata:
  name: editor
spec:
  spawner:
    displayName: Editor
    description: An editor in the browser.
    icon:
      configMap: {name: pictures, key: icon.svg}
  podTemplate:
    podMetadata:
      labels: {tier: shared}
    serviceAccount:
      name: editor
    culling:
      maxInactiveSeconds: 7200
      activityProbe:
        jupyter: {lastActivity: true}
    httpProxy:
      removePathPrefix: true
      requestHeaders:
        set: {X-Root: "{{ .PathPrefix }}"}
    volumeMounts:
      home: /home/me
    extraVolumes:
    - {name: berth-cache, emptyDir: {}}
    extraVolumeMounts:
    - {name: berth-cache, mountPath: /cache}
    - {name: gone, mountPath: /gone}
    - {name: berth-cache, mountPath: /home/me}
    options:
      imageConfig:
        spawner: {default: stable}
        values:
        - id: stable
          spawner: {displayName: Stable}
          spec:
            image: registry.example.com/editor:1
            ports:
            - {id: web, port: 8080, displayName: Editor, protocol: HTTP}
      podConfig:
        spawner: {default: small}
        values:
        - id: small
          spawner: {displayName: Small}
          spec: {}
---
apiVersion: kubeflow.org/v1beta1
kind: Workspace
metadata:
  name: overrides
  namespace: research
  finalizers: [notebooks.kubeflow.org/protection]
spec:
  kind: editor
  colour: blue
  podTemplate:
    podMetadata:
      labels: {tier: mine}
    options: {imageConfig: stable, podConfig: small}
    volumes:
      home: home
      data:
      - {pvcName: shadowed, mountPath: /home/me}
      - {pvcName: cache, mountPath: /cache}
