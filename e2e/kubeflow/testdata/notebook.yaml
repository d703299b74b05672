# A Notebook with the objects that it names.
apiVersion: kubeflow.org/v1
kind: Notebook
metadata:
  name: thesis
  labels: {app: thesis}
  annotations:
    example.com/cost-centre: "0042"
    notebooks.kubeflow.org/server-type: jupyter
spec:
  template:
    spec:
      serviceAccountName: default-editor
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
          env: [{name: GREETING, value: "{{ hello }}"}]
          envFrom:
            - {prefix: DB_, secretRef: {name: database}}
            - configMapRef: {name: settings}
          lifecycle:
            postStart: {exec: {command: [sh, -c, pip install -r requirements.txt]}}
          livenessProbe: {tcpSocket: {port: notebook-port}}
          resources:
            requests: {cpu: 0.5, memory: 1Gi}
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
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: default-editor}}
  - {apiVersion: v1, kind: Secret, metadata: {name: database}, stringData: {USER: thesis}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {THEME: dark}}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: thesis-workspace}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: genomes}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
