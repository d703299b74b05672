{{- if .Values.hosted }}
{{- if or .Values.proxy.url .Values.proxy.urlSecret }}
{{- fail "a hosted agent takes no proxy" }}
{{- end }}
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: berth-agent-hosted
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: berth-agent
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth-agent-hosted
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
data:
  flags: {{ include "berth-agent.flags" . | fromYamlArray | join "\n" | quote }}
  ca.crt: {{ .Values.caBundle | quote }}
{{- end }}
