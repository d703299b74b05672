# This workspace takes its home from its kind's spec.storage. The sample kind has none, so files are lost
# when the pod stops. To keep them, add `storage: {type: PerWorkspace}` to the spec.
apiVersion: berth.dev/v1alpha1
kind: Workspace
metadata:
  name: editor
spec:
  kind: codeserver
  podTemplate:
    options:
      imageConfig: codeserver
      podConfig: small
