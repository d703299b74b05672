{{- /* Helm never upgrades a chart's crds folder, so the definitions are templates. Their keep annotation lets them outlive the release. */ -}}
{{- range $path, $_ := .Files.Glob "crd/*.yaml" }}
{{ $.Files.Get $path }}
{{- end }}
