# a.yaml:10: WorkspaceKind editor: spec.spawner.icon.configMap: left out: Berth needs the namespace and mediaType of ConfigMap "pictures"
# a.yaml:15: WorkspaceKind editor: spec.podTemplate.serviceAccount.name: account "editor" must exist in the workspace's namespace on each member; Berth does not make it
# a.yaml:16: WorkspaceKind editor: spec.podTemplate.culling: Kubeflow never acted on this; it becomes an activityProbe of port "web", which only measures. To pause idle workspaces, add to spec.activityRules: {config: {secondsSinceActive: 7200}, effect: {pauseWorkspace: true}}
# a.yaml:20: WorkspaceKind editor: spec.podTemplate.httpProxy: Kubeflow never acted on this; it now applies to each port that has no httpProxy of its own
# a.yaml:27: WorkspaceKind editor: spec.podTemplate.extraVolumes[0]: renamed "imported-berth-cache": Berth keeps the name "berth-cache" for a volume of its own
# a.yaml:30: WorkspaceKind editor: spec.podTemplate.extraVolumeMounts[1]: left out: the kind has no volume "gone"
# a.yaml:31: WorkspaceKind editor: spec.podTemplate.extraVolumeMounts[2]: left out: "/home/me" is the path of the home
# a.yaml:57: Workspace research/overrides: spec.colour: unknown field; left out
# a.yaml:60: Workspace research/overrides: spec.podTemplate.podMetadata.labels.tier: overrides WorkspaceKind "editor", which Berth does not allow; to keep its pod, the workspace uses a copy of the kind, "editor-345db774bd253696"
# a.yaml:65: Workspace research/overrides: spec.podTemplate.volumes.data[0]: left out: spec.podTemplate.volumes.home is mounted at "/home/me" first
# a.yaml:66: Workspace research/overrides: spec.podTemplate.volumes.data[1]: overrides WorkspaceKind "editor", which Berth does not allow; to keep its pod, the workspace uses a copy of the kind, "editor-345db774bd253696"
apiVersion: berth.dev/v1alpha1
kind: WorkspaceKind
metadata:
  name: editor
spec:
  podTemplate:
    activityProbe:
      jupyter:
        lastActivity: true
        portId: web
    containerSecurityContext: {}
    extraVolumeMounts:
      - mountPath: /cache
        name: imported-berth-cache
    extraVolumes:
      - emptyDir: {}
        name: imported-berth-cache
    options:
      imageConfig:
        spawner:
          default: stable
        values:
          - id: stable
            spawner:
              displayName: Stable
            spec:
              image: registry.example.com/editor:1
              ports:
                - displayName: Editor
                  id: web
                  port: 8080
      podConfig:
        spawner:
          default: small
        values:
          - id: small
            spawner:
              displayName: Small
            spec: {}
    podMetadata:
      labels:
        tier: shared
    ports:
      - defaultDisplayName: Editor
        httpProxy:
          removePathPrefix: true
          requestHeaders:
            set:
              X-Root: '{{ httpPathPrefix "web" }}'
        id: web
        protocol: HTTP
    securityContext: {}
    serviceAccount:
      name: editor
    sharedMemorySize: "0"
    volumeMounts:
      home: /home/me
  spawner:
    description: An editor in the browser.
    displayName: Editor
---
apiVersion: berth.dev/v1alpha1
kind: WorkspaceKind
metadata:
  name: editor-345db774bd253696
spec:
  podTemplate:
    activityProbe:
      jupyter:
        lastActivity: true
        portId: web
    containerSecurityContext: {}
    extraVolumes:
      - emptyDir: {}
        name: imported-berth-cache
    options:
      imageConfig:
        spawner:
          default: stable
        values:
          - id: stable
            spawner:
              displayName: Stable
            spec:
              image: registry.example.com/editor:1
              ports:
                - displayName: Editor
                  id: web
                  port: 8080
      podConfig:
        spawner:
          default: small
        values:
          - id: small
            spawner:
              displayName: Small
            spec: {}
    podMetadata: {}
    ports:
      - defaultDisplayName: Editor
        httpProxy:
          removePathPrefix: true
          requestHeaders:
            set:
              X-Root: '{{ httpPathPrefix "web" }}'
        id: web
        protocol: HTTP
    securityContext: {}
    serviceAccount:
      name: editor
    sharedMemorySize: "0"
    volumeMounts:
      home: /home/me
  spawner:
    description: An editor in the browser.
    displayName: Editor
    hidden: true
---
apiVersion: berth.dev/v1alpha1
kind: Workspace
metadata:
  name: overrides
  namespace: research
spec:
  kind: editor-345db774bd253696
  podTemplate:
    options:
      imageConfig: stable
      podConfig: small
    podMetadata:
      labels:
        tier: mine
    volumes:
      data:
        - mountPath: /cache
          pvcName: cache
      home: home
