{{- if not .Values.hosted }}
{{- $annotations := deepCopy .Values.podAnnotations }}
{{- with .Values.caBundle }}
{{- /* The bundle is read at start, so a new one must replace the pod. */}}
{{- $_ := set $annotations "checksum/ca-bundle" (sha256sum .) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "berth-agent.metadata" . | nindent 2 }}
spec:
  # The old pod gives up its lease before the new one starts. Workspaces run on meanwhile.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "berth-agent.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "berth-agent.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "berth-agent.pod" . | nindent 6 }}
      containers:
        - name: agent
          {{- include "berth-agent.container" . | nindent 10 }}
          command: [/berth-agent]
          args:
            {{- include "berth-agent.flags" . | nindent 12 }}
            - --metrics-listen=:8080
            - --leader-elect={{ .Values.leaderElect }}
            - --log-level={{ .Values.logLevel }}
            {{- if .Values.caBundle }}
            - --ca-file=/etc/berth/ca/ca.crt
            {{- end }}
          {{- $proxied := or .Values.proxy.url .Values.proxy.urlSecret }}
          {{- if or $proxied .Values.extraEnv }}
          env:
            {{- if $proxied }}
            - name: HTTPS_PROXY
              {{- with .Values.proxy.urlSecret }}
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: url}
              {{- else }}
              value: {{ .Values.proxy.url | quote }}
              {{- end }}
            # The kubelet fills in the address of this cluster's own API server.
            - name: NO_PROXY
              value: {{ concat (list "$(KUBERNETES_SERVICE_HOST)") .Values.proxy.noProxy | join "," | quote }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
      {{- if .Values.caBundle }}
          volumeMounts:
            - {name: ca, mountPath: /etc/berth/ca, readOnly: true}
      volumes:
        - name: ca
          configMap: {name: berth-agent-ca}
      {{- end }}
{{- end }}
