{{- /* The hub's flags for the gateway and sign-in. */ -}}
{{- define "berth-hub.gateway.args" -}}
{{- $gateway := .Values.gateway }}
{{- $oidc := .Values.oidc }}
{{- if and (or $gateway.domain $oidc.issuer) (not (or $gateway.url .Values.url)) }}
{{- fail "gateway.domain and oidc.issuer need gateway.url or url" }}
{{- end }}
{{- if and $gateway.tlsSecret (or (not $gateway.url) (eq (urlParse $gateway.url).hostname (urlParse .Values.url).hostname)) }}
{{- fail "gateway.tlsSecret needs a gateway.url with another host name than members dial, since they trust only the hub's own CA" }}
{{- end }}
{{- if and $oidc.issuer (not $oidc.clientID) }}
{{- fail "oidc.issuer needs oidc.clientID" }}
{{- end }}
{{- $flags := dict "gateway-url" $gateway.url "gateway-domain" $gateway.domain "session-lifetime" $gateway.sessionLifetime "link-lifetime" $gateway.linkLifetime }}
{{- if $gateway.tlsSecret }}
{{- $flags = merge $flags (dict "gateway-cert-file" "/etc/berth/gateway/tls.crt" "gateway-key-file" "/etc/berth/gateway/tls.key") }}
{{- end }}
{{- if $oidc.issuer }}
{{- $flags = merge $flags (dict
  "oidc-issuer" $oidc.issuer "oidc-client-id" $oidc.clientID "oidc-scopes" (join " " $oidc.scopes)
  "oidc-username-claim" $oidc.usernameClaim "oidc-username-prefix" $oidc.usernamePrefix
  "oidc-groups-claim" $oidc.groupsClaim "oidc-groups-prefix" $oidc.groupsPrefix
  "oidc-client-secret-file" (and $oidc.clientSecretName "/etc/berth/oidc-client/secret")
  "oidc-ca-file" (and $oidc.caBundle "/etc/berth/oidc-ca/ca.crt")) }}
{{- end }}
{{- range $flag, $value := $flags }}
{{- if $value }}
- {{ printf "--%s=%s" $flag $value | quote }}
{{- end }}
{{- end }}
{{- if and .Values.console.namespaceRules (not (and (include "berth-hub.console" .) $oidc.issuer)) }}
{{- fail "console.namespaceRules need console.enabled, gateway.domain and oidc.issuer" }}
{{- end }}
{{- if include "berth-hub.console" . }}
- --console
{{- end }}
{{- range .Values.console.namespaceRules }}
- {{ toJson . | replace "$" "$$" | print "--namespace-rule=" | quote }}
{{- end }}
{{- end }}

{{- /* Not empty if the hub serves the console. */ -}}
{{- define "berth-hub.console" -}}
{{- if and .Values.console.enabled .Values.gateway.domain }}true{{ end }}
{{- end }}

{{- define "berth-hub.gateway.mounts" -}}
{{- if .Values.gateway.tlsSecret }}
- {name: gateway, mountPath: /etc/berth/gateway, readOnly: true}
{{- end }}
{{- if .Values.oidc.clientSecretName }}
- {name: oidc-client, mountPath: /etc/berth/oidc-client, readOnly: true}
{{- end }}
{{- if .Values.oidc.caBundle }}
- {name: oidc-ca, mountPath: /etc/berth/oidc-ca, readOnly: true}
{{- end }}
{{- end }}

{{- define "berth-hub.gateway.volumes" -}}
{{- with .Values.gateway.tlsSecret }}
- name: gateway
  secret: {secretName: {{ quote . }}}
{{- end }}
{{- with .Values.oidc.clientSecretName }}
- name: oidc-client
  secret: {secretName: {{ quote . }}}
{{- end }}
{{- if .Values.oidc.caBundle }}
- name: oidc-ca
  configMap: {name: berth-hub-oidc-ca}
{{- end }}
{{- end }}
