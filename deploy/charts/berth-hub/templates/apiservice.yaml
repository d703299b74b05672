{{- if .Values.connectAPI.enabled }}
# The hub sets the caBundle itself.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.connect.berth.dev
  labels:
    {{- include "berth-hub.labels" . | nindent 4 }}
spec:
  group: connect.berth.dev
  version: v1alpha1
  # Below that of CRDs, so that "workspaces" always means berth.dev's.
  groupPriorityMinimum: 100
  versionPriority: 100
  service:
    name: berth-hub-webhook
    namespace: {{ .Release.Namespace | quote }}
    port: 443
{{- end }}
