{{- $store := .Values.store }}
{{- if and $store.s3.url (not $store.s3.secretName) }}
{{- fail "store.s3.url needs store.s3.secretName, a Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" }}
{{- end }}
{{- if and $store.s3.url $store.storageCluster }}
{{- fail "set either store.s3.url or store.storageCluster" }}
{{- end }}
{{- if not (or $store.s3.url $store.storageCluster $store.volume.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: berth-hub-store
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "berth-hub.labels" . | nindent 4 }}
  annotations:
    # It may hold the only copy of a paused workspace's files.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $store.volume.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote $store.volume.size }}
{{- end }}
{{- if and $store.s3.url $store.s3.caBundle }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth-hub-store-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "berth-hub.labels" . | nindent 4 }}
data:
  ca.crt: {{ quote $store.s3.caBundle }}
{{- end }}
