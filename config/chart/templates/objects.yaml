{{- /* Without a cluster, as in helm template, lookup finds nothing and there is nothing to check. */}}
{{- if and (lookup "v1" "Namespace" "" "kube-system") (not (.Capabilities.APIVersions.Has "cluster.x-k8s.io/v1beta2/Cluster")) }}
{{- fail "Cluster API's core provider is not installed. First run: clusterctl init --bootstrap - --control-plane -" }}
{{- end }}

{{- range $path, $_ := .Files.Glob "definitions/*" }}
---
{{ $.Files.Get $path }}
{{- end }}

{{- range $path, $_ := .Files.Glob "objects/*" }}
{{- $object := $.Files.Get $path | fromYaml }}
{{- range append ($object.subjects | default list) $object.metadata }}
{{- if .namespace }}{{ $_ := set . "namespace" $.Release.Namespace }}{{ end }}
{{- end }}
{{- if eq $object.kind "Deployment" }}{{ include "nested.configure" (list $ $object) }}{{ end }}
---
{{ toYaml $object }}
{{- end }}
