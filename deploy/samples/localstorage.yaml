# Offers a directory of every node of every member as the default StorageClass.
apiVersion: berth.dev/v1alpha1
kind: LocalStorage
metadata:
  name: berth-local
spec:
  storageClass:
    name: berth-local
    isDefault: true
  localPath: [/var/lib/berth/volumes]
