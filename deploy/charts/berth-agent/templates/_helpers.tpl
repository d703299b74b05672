{{- define "berth-agent.selector" -}}
app.kubernetes.io/name: berth-agent
{{- end }}

{{- define "berth-agent.labels" -}}
{{ include "berth-agent.selector" . }}
app.kubernetes.io/part-of: berth
{{- end }}

{{- /* The metadata of a namespaced object with the chart's own name. */ -}}
{{- define "berth-agent.metadata" -}}
name: berth-agent
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "berth-agent.labels" . | nindent 2 }}
{{- end }}

{{- /* The pod's identity, security context and placement. */ -}}
{{- define "berth-agent.pod" -}}
serviceAccountName: berth-agent
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
{{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- /* The container's image, security context, resources and probes. */ -}}
{{- define "berth-agent.container" -}}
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

{{- /* The flags that the agent has wherever it runs, as a list. */ -}}
{{- define "berth-agent.flags" -}}
- --namespace={{ .Release.Namespace }}
- {{ required "set hubURL to the address at which this cluster reaches the hub" .Values.hubURL | print "--hub-url=" | quote }}
- --token-secret={{ .Values.tokenSecret }}
- {{ print "--image=" .Values.image | quote }}
- --key-lifetime={{ .Values.keyLifetime }}
- --transfers-per-node={{ .Values.transfersPerNode }}
- --image-pull-policy={{ .Values.imagePullPolicy }}
- {{ print "--storage-image=" .Values.storageClusters.image | quote }}
{{- if not .Values.storageClusters.enabled }}
- --no-storage-clusters
{{- end }}
{{- if not .Values.networkPolicy.enabled }}
- --no-network-policy
{{- end }}
{{- range .Values.networkPolicy.allowFrom }}
- {{ toJson . | print "--allow-from=" | quote }}
{{- end }}
{{- end }}
