{{- with .Values.nats.caBundle }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth-hub-nats-ca
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "berth-hub.labels" $ | nindent 4 }}
data:
  ca.crt: {{ quote . }}
{{- end }}
{{- with .Values.oidc.caBundle }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth-hub-oidc-ca
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "berth-hub.labels" $ | nindent 4 }}
data:
  ca.crt: {{ quote . }}
{{- end }}
