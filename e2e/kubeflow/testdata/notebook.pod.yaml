# The pod template that Kubeflow's notebook controller makes of notebook.yaml in the namespace "notebook".
metadata:
  labels: {app: thesis, statefulset: thesis, notebook-name: thesis}
  annotations: {example.com/cost-centre: "0042"}
spec:
  serviceAccountName: default-editor
  securityContext: {fsGroup: 100}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{key: dedicated, value: research, effect: NoSchedule}]
  imagePullSecrets: [{name: registry}]
  initContainers:
    - name: seed
      image: registry.example.com/seed:1
      volumeMounts: [{name: workspace, mountPath: /seed}]
  containers:
    - name: thesis
      image: registry.example.com/scipy:latest
      args: [start.sh, --quiet]
      workingDir: /home/jovyan
      ports: [{name: notebook-port, containerPort: 8888, protocol: TCP}]
      env:
        - {name: GREETING, value: "{{ hello }}"}
        - {name: NB_PREFIX, value: /notebook/notebook/thesis}
      envFrom:
        - {prefix: DB_, secretRef: {name: database}}
        - configMapRef: {name: settings}
      lifecycle:
        postStart: {exec: {command: [sh, -c, pip install -r requirements.txt]}}
      livenessProbe: {tcpSocket: {port: notebook-port}}
      resources:
        requests: {cpu: 500m, memory: 1Gi}
        limits: {memory: 2Gi}
      volumeMounts:
        - {name: dshm, mountPath: /dev/shm}
        - {name: workspace, mountPath: /home/jovyan}
        - {name: genomes, mountPath: /data, readOnly: true}
    - name: sync
      image: registry.example.com/sync:1
  volumes:
    - {name: dshm, emptyDir: {medium: Memory}}
    - {name: workspace, persistentVolumeClaim: {claimName: thesis-workspace}}
    - {name: genomes, persistentVolumeClaim: {claimName: genomes, readOnly: true}}
