{{- if .Values.metrics.service }}
apiVersion: v1
kind: Service
metadata:
  name: berth-hub-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "berth-hub.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  selector:
    {{- include "berth-hub.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
