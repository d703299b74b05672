# The pod template that Kubeflow's workspace controller of 2025 makes of its samples in the namespace "legacy".
metadata:
  labels:
    my-workspace-kind-label: my-value
    notebooks.kubeflow.org/workspace-name: jupyterlab-workspace
    statefulset: jupyterlab-workspace
  annotations: {my-workspace-kind-annotation: my-value}
spec:
  serviceAccountName: default-editor
  securityContext: {fsGroup: 100}
  containers:
    - name: main
      image: docker.io/kubeflownotebookswg/jupyter-scipy:v1.9.0
      imagePullPolicy: IfNotPresent
      ports: [{name: http-8888, containerPort: 8888, protocol: TCP}]
      env: [{name: NB_PREFIX, value: /workspace/legacy/jupyterlab-workspace/jupyterlab/}]
      resources: {requests: {cpu: 100m, memory: 128Mi}}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        runAsNonRoot: true
      volumeMounts:
        - {name: home-volume, mountPath: /home/jovyan}
        - {name: data-volume-0, mountPath: /data/my-data}
        - {name: dshm, mountPath: /dev/shm}
  volumes:
    - {name: home-volume, persistentVolumeClaim: {claimName: workspace-home-pvc}}
    - {name: data-volume-0, persistentVolumeClaim: {claimName: workspace-data-pvc}}
    - {name: dshm, emptyDir: {medium: Memory}}
