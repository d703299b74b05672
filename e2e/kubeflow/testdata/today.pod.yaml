# The pod template that Kubeflow's workspace controller of today makes of its samples in the namespace "today".
metadata:
  labels:
    my-workspace-kind-label: my-value
    notebooks.kubeflow.org/workspace-name: jupyterlab-workspace
    statefulset: jupyterlab-workspace
  annotations: {my-workspace-kind-annotation: my-value}
spec:
  serviceAccountName: ws-jupyterlab-workspace
  affinity: {}
  securityContext: {fsGroup: 100, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: main
      image: ghcr.io/kubeflow/kubeflow/notebook-servers/jupyter-scipy:v1.10.0
      imagePullPolicy: IfNotPresent
      ports: [{name: http-8888, containerPort: 8888, protocol: TCP}]
      env: [{name: NB_PREFIX, value: /workspace/connect/today/jupyterlab-workspace/jupyterlab/}]
      resources: {requests: {cpu: 100m, memory: 128Mi}}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: home-volume, mountPath: /home/jovyan}
        - {name: data-volume-0, mountPath: /data/my-data}
        - {name: secret-volume-0, mountPath: /secrets/my-secret}
        - {name: dshm, mountPath: /dev/shm}
  volumes:
    - {name: home-volume, persistentVolumeClaim: {claimName: workspace-home-pvc}}
    - {name: data-volume-0, persistentVolumeClaim: {claimName: workspace-data-pvc}}
    - {name: secret-volume-0, secret: {secretName: workspace-secret, defaultMode: 420}}
    - {name: dshm, emptyDir: {medium: Memory}}
