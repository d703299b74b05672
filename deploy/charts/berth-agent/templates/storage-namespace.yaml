{{- if or .Values.localStorage.enabled .Values.storageClusters.enabled }}
# It outlives the release, with the node daemons and the stores in it.
apiVersion: v1
kind: Namespace
metadata:
  name: berth-storage
  annotations: {helm.sh/resource-policy: keep}
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
    berth.dev/managed: "true"
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
{{- end }}
