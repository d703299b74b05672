# A Notebook and its home, as exported from the cluster that has the files.
apiVersion: kubeflow.org/v1
kind: Notebook
metadata: {name: thesis}
spec:
  template:
    spec:
      containers:
        - name: thesis
          image: registry.example.com/scipy:1
          volumeMounts: [{name: home, mountPath: /home/jovyan}]
      volumes: [{name: home, persistentVolumeClaim: {claimName: files}}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: files
  annotations: {pv.kubernetes.io/bind-completed: "yes"}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
  storageClassName: fast
  volumeName: pvc-1234
status: {phase: Bound}
