{{- $annotations := deepCopy .Values.podAnnotations }}
{{- with .Values.nats.caBundle }}
{{- /* The bundle is read at start, so a new one must replace the pod. */}}
{{- $_ := set $annotations "checksum/ca-bundle" (sha256sum .) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "berth-hub.metadata" . | nindent 2 }}
spec:
  # The embedded NATS server is not clustered, so members must all reach the same pod.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "berth-hub.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "berth-hub.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "berth-hub.pod" . | nindent 6 }}
      containers:
        - name: hub
          {{- include "berth-hub.container" . | nindent 10 }}
          command: [/berth-hub]
          args:
            - --namespace={{ .Release.Namespace }}
            - --metrics-listen=:8080
            - --leader-elect={{ .Values.leaderElect }}
            - --log-level={{ .Values.logLevel }}
            - --listen=:8443
            - --webhook-listen=:9443
            - --member-grace={{ .Values.memberGrace }}
            {{- with .Values.url }}
            - {{ print "--url=" . | quote }}
            {{- end }}
            {{- with .Values.nats.url }}
            - {{ print "--nats-url=" . | quote }}
            {{- end }}
            {{- if .Values.nats.caBundle }}
            - --nats-ca-file=/etc/berth/nats/ca.crt
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: https, containerPort: 8443}
            - {name: webhook, containerPort: 9443}
            - {name: metrics, containerPort: 8080}
      {{- if .Values.nats.caBundle }}
          volumeMounts:
            - {name: nats-ca, mountPath: /etc/berth/nats, readOnly: true}
      volumes:
        - name: nats-ca
          configMap: {name: berth-hub-nats-ca}
      {{- end }}
