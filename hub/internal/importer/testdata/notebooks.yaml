# As kubectl get notebooks,pvc -o yaml prints them.
apiVersion: v1
kind: List
items:
- apiVersion: kubeflow.org/v1
  kind: Notebook
  metadata:
    name: thesis
    namespace: research
    uid: 0b0e5c0c-52b1-4a55-9d0c-0f6f4d0a1b11
    resourceVersion: "4711"
    creationTimestamp: "2025-03-01T09:00:00Z"
    labels:
      app: thesis
    annotations:
      kubeflow-resource-stopped: "2025-04-01T17:00:00Z"
      kubectl.kubernetes.io/last-applied-configuration: "{}"
      notebooks.kubeflow.org/creator: user@example.com
      notebooks.kubeflow.org/http-rewrite-uri: /
      notebooks.kubeflow.org/http-headers-request-set: '{"X-RStudio-Root-Path":"/notebook/research/thesis/"}'
      example.com/cost-centre: "0042"
  spec:
    template:
      spec:
        serviceAccountName: default-editor
        containers:
        - name: thesis
          image: registry.example.com/rstudio:4.4
          env:
          - name: GREETING
            value: "grüße {{ you }}"
          resources:
            requests:
              cpu: 0.5
              memory: 1Gi
          volumeMounts:
          - name: dshm
            mountPath: /dev/shm
          - name: workspace
            mountPath: /home/jovyan
          - name: genomes
            mountPath: /data
            readOnly: true
        volumes:
        - name: dshm
          emptyDir:
            medium: Memory
        - name: workspace
          persistentVolumeClaim:
            claimName: thesis-workspace
        - name: genomes
          persistentVolumeClaim:
            claimName: genomes
  status:
    readyReplicas: 0
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    name: thesis-workspace
    namespace: research
    finalizers:
    - kubernetes.io/pvc-protection
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
      volume.kubernetes.io/storage-provisioner: disk.example.com
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 5Gi
    storageClassName: fast
    volumeName: pvc-1234
  status:
    phase: Bound
