# A store on every node of the member east, with an S3 gateway and a bucket for the namespace default.
apiVersion: berth.dev/v1alpha1
kind: StorageCluster
metadata:
  name: main
spec:
  member: east
  allNodes: true
  disks:
    directories: [/var/lib/berth-storage]
  buckets:
    - name: datasets
      grants: [{namespace: default}]
---
apiVersion: berth.dev/v1alpha1
kind: StorageGateway
metadata:
  name: s3
spec:
  storageCluster: main
  protocol: S3
  service: {type: NodePort}
