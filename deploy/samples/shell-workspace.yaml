# This workspace has no home claim, so its files are lost when its container stops. To keep them, name a
# claim in spec.podTemplate.volumes.home.
apiVersion: berth.dev/v1alpha1
kind: Workspace
metadata:
  name: scratch
spec:
  kind: shell
  podTemplate:
    options:
      imageConfig: shell
      podConfig: small
