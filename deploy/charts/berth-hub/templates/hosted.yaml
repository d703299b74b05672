{{- if .Values.hostedAgents.enabled }}
{{- $metadata := dict "name" "berth-hosted-agents" "namespace" "berth-hosted" "labels" (dict "app.kubernetes.io/name" "berth-hosted-agents" "app.kubernetes.io/part-of" "berth") }}
{{- $values := deepCopy .Values }}
{{- $_ := set $values "resources" .Values.hostedAgents.resources }}
# A namespace of its own lets the process watch Secrets without seeing the hub's.
apiVersion: v1
kind: Namespace
metadata:
  name: berth-hosted
  labels:
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    # Members' Secrets outlive the release.
    helm.sh/resource-policy: keep
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $metadata }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-hosted-agents}
subjects:
  - {kind: ServiceAccount, name: berth-hosted-agents, namespace: berth-hosted}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ toJson $metadata }}
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {{ toJson $metadata.labels }}
  template:
    metadata:
      labels: {{ merge (deepCopy $metadata.labels) .Values.podLabels | toJson }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: berth-hosted-agents
      {{- include "berth-hub.pod" . | nindent 6 }}
      containers:
        - name: agents
          {{- include "berth-hub.container" (dict "Values" $values) | nindent 10 }}
          command: [/berth-agent, host]
          args:
            - --namespace=berth-hosted
            - --log-level={{ .Values.logLevel }}
          ports:
            - {name: metrics, containerPort: 8080}
{{- end }}
