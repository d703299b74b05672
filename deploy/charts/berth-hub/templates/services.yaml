apiVersion: v1
kind: Service
metadata:
  {{- include "berth-hub.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "berth-hub.selector" . | nindent 4 }}
  ports:
    - name: https
      port: 443
      targetPort: 8443
      {{- if and .Values.service.nodePort (ne .Values.service.type "ClusterIP") }}
      nodePort: {{ int .Values.service.nodePort }}
      {{- end }}
---
# Apart from berth-hub, so that exposing that one does not expose the webhook.
apiVersion: v1
kind: Service
metadata:
  name: berth-hub-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "berth-hub.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "berth-hub.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: 9443}
