{{- define "berth-hub.selector" -}}
app.kubernetes.io/name: berth-hub
{{- end }}

{{- define "berth-hub.labels" -}}
{{ include "berth-hub.selector" . }}
app.kubernetes.io/part-of: berth
{{- end }}

{{- /* The metadata of a namespaced object with the chart's own name. */ -}}
{{- define "berth-hub.metadata" -}}
name: berth-hub
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "berth-hub.labels" . | nindent 2 }}
{{- end }}

{{- /* A pod's security context and placement. */ -}}
{{- define "berth-hub.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
{{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- /* The container's image, security context, resources and probes. */ -}}
{{- define "berth-hub.container" -}}
image: {{ .Values.image | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
resources:
  {{- toYaml .Values.resources | nindent 2 }}
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 1
  timeoutSeconds: 3
  failureThreshold: 5
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}
