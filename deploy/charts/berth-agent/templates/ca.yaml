{{- with .Values.caBundle }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth-agent-ca
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "berth-agent.labels" $ | nindent 4 }}
data:
  ca.crt: {{ quote . }}
{{- end }}
