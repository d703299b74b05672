{{- if and .Values.metrics.service (not .Values.hosted) }}
apiVersion: v1
kind: Service
metadata:
  name: berth-agent-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "berth-agent.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  selector:
    {{- include "berth-agent.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
