# This workspace takes its home from its kind's spec.storage. The sample kind has none, so files are lost
# when the pod stops; the demo gives it one. To keep them, add `storage: {type: PerWorkspace}` to the spec.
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
