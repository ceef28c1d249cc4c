{{- /* gvList is where crd-ref-docs starts. It writes a section for each API group, with one table for each kind. */ -}}
{{- define "gvList" }}
{{- $seen := dict }}
{{- range $group := . }}
{{- /* The kinds that users write come first, so that their tables spell out the types that several kinds share. */}}
{{- $kinds := list }}
{{- range list "NestedControlPlane" "NestedBackup" "NestedCluster" "TenantProfile" "CellClass" "Target" }}
{{- if has . $group.Kinds }}{{ $kinds = append $kinds . }}{{ end }}
{{- end }}
{{- $kinds = concat $kinds .SortedKinds | uniq }}
## {{ .GroupVersionString }}
{{ range $kinds }}
- {{ markdownRenderLocalLink . }}
{{- end }}
{{ range $kinds }}
{{- $kind := $group.TypeForKind . }}
{{- $scope := "namespaced" }}
{{- range index $kind.Markers "kubebuilder:resource" }}{{ if eq .Scope "Cluster" }}{{ $scope = "cluster-scoped" }}{{ end }}{{ end }}
### {{ $kind.Name }}

{{ template "text" $kind.Doc }} It is {{ $scope }}.

| Field | Type | Description | Default | Validation |
|---|---|---|---|---|
{{- range $kind.Members }}
{{- if has .Name (list "spec" "status") }}
{{- template "rows" dict "type" .Type "path" .Name "kind" $kind.Name "seen" $seen }}
{{- end }}
{{- end }}
{{ end }}
{{- end }}
{{- end }}
