{{- $annotations := deepCopy .Values.podAnnotations }}
{{- with .Values.oidc.caBundle }}
{{- $_ := set $annotations "checksum/oidc-ca-bundle" (sha256sum .) }}
{{- end }}
{{- with .Values.nats.caBundle }}
{{- /* The bundle is read at start, so a new one must replace the pod. */}}
{{- $_ := set $annotations "checksum/ca-bundle" (sha256sum .) }}
{{- end }}
{{- $s3 := .Values.store.s3 }}
{{- $several := gt (int .Values.replicas) 1 }}
{{- if and $several (not (and .Values.leaderElect (or $s3.url .Values.store.storageCluster))) }}
{{- fail "several replicas need leaderElect, and store.s3.url or store.storageCluster, since they cannot share a volume" }}
{{- end }}
{{- if and $s3.url $s3.caBundle }}
{{- $_ := set $annotations "checksum/store-ca-bundle" (sha256sum $s3.caBundle) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "berth-hub.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if $several }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- else }}
    type: Recreate
    {{- end }}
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
      serviceAccountName: berth-hub
      {{- include "berth-hub.pod" . | nindent 6 }}
      {{- if $several }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "berth-hub.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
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
            {{- if $several }}
            - --replica-ip=$(POD_IP)
            - --pod-uid=$(POD_UID)
            {{- end }}
            - --ca-lifetime={{ .Values.caLifetime }}
            - --member-grace={{ .Values.memberGrace }}
            {{- include "berth-hub.gateway.args" . | trim | nindent 12 }}
            {{- with .Values.url }}
            - {{ print "--url=" . | quote }}
            {{- end }}
            {{- with .Values.nats.url }}
            - {{ print "--nats-url=" . | quote }}
            {{- end }}
            {{- if .Values.nats.caBundle }}
            - --nats-ca-file=/etc/berth/nats/ca.crt
            {{- end }}
            - --store-retention={{ .Values.store.retention }}
            {{- if $s3.url }}
            - {{ print "--store-s3-url=" $s3.url | quote }}
            - {{ print "--store-s3-region=" $s3.region | quote }}
            {{- if $s3.caBundle }}
            - --store-s3-ca-file=/etc/berth/store/ca.crt
            {{- end }}
            {{- else if .Values.store.storageCluster }}
            - --store-cluster={{ .Values.store.storageCluster }}
            {{- else }}
            - --store-dir=/var/lib/berth/store
            {{- end }}
          {{- if $s3.url }}
          envFrom:
            - secretRef: {name: {{ quote $s3.secretName }}}
          {{- end }}
          env:
            # Near its limit the hub collects garbage sooner, instead of being killed.
            - name: GOMEMLIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
            {{- if $several }}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            {{- end }}
          {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: https, containerPort: 8443}
            - {name: webhook, containerPort: 9443}
            - {name: metrics, containerPort: 8080}
            {{- if $several }}
            - {name: nats-routes, containerPort: 6222}
            {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if not (or $s3.url .Values.store.storageCluster) }}
            - {name: store, mountPath: /var/lib/berth}
            {{- else if and $s3.url $s3.caBundle }}
            - {name: store-ca, mountPath: /etc/berth/store, readOnly: true}
            {{- end }}
            {{- include "berth-hub.gateway.mounts" . | trim | nindent 12 }}
            {{- if .Values.nats.caBundle }}
            - {name: nats-ca, mountPath: /etc/berth/nats, readOnly: true}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {}
        {{- if not (or $s3.url .Values.store.storageCluster) }}
        - name: store
          persistentVolumeClaim:
            claimName: {{ .Values.store.volume.existingClaim | default "berth-hub-store" | quote }}
        {{- else if and $s3.url $s3.caBundle }}
        - name: store-ca
          configMap: {name: berth-hub-store-ca}
        {{- end }}
        {{- include "berth-hub.gateway.volumes" . | trim | nindent 8 }}
        {{- if .Values.nats.caBundle }}
        - name: nats-ca
          configMap: {name: berth-hub-nats-ca}
        {{- end }}
