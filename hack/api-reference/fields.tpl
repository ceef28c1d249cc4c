{{- /*
rows writes a row for each field of .type under .path, and then the field's own fields. A type that occurs again refers to
its first place, which .seen records. The fields of Kubernetes's own types are left out.
*/ -}}
{{- define "rows" }}
{{- range .type.Members }}
{{- $path := print $.path "." .Name }}
{{- $innerPath := print $path (ternary "[]" "" (hasPrefix "[]" .Type.UID)) }}
{{- $typeID := print .Type.Package "." .Type.Name }}
{{- $hasFields := and .Type.Members (not (hasPrefix "k8s.io/" .Type.Package)) }}
{{- $firstPlace := get $.seen $typeID }}
{{- $bold := ternary "**" "" (has "Required: {}" .Validation) }}
| {{ $bold }}`{{ $path }}`{{ $bold }} | {{ template "type" .Type }} | {{ template "description" . }}
{{- with $firstPlace }} It has the same fields as {{ . }}.{{ end }} | {{ template "default" .Default }} | {{ template "validation" . }} |
{{- if and $hasFields (not $firstPlace) }}
{{- $_ := set $.seen $typeID (print "`" $innerPath "` of " (markdownRenderLocalLink $.kind)) }}
{{- template "rows" dict "type" .Type "path" $innerPath "kind" $.kind "seen" $.seen }}
{{- end }}
{{- end }}
{{- end }}

{{- /* type names a Go type as a manifest's author sees it. */ -}}
{{- define "type" }}
{{- if .ValueType }}map of {{ template "type" .ValueType }}
{{- else if hasPrefix "[]" .UID }}list of {{ template "type" .UnderlyingType }}
{{- else if has .Name (list "Time" "Duration" "Quantity") }}{{ lower .Name }}
{{- else if .UnderlyingType }}{{ template "type" .UnderlyingType }}
{{- else if .IsBasic }}{{ markdownRenderType . }}
{{- else if hasPrefix "k8s.io/" .Package | and (ne .Name "RawExtension") }}{{ .Name }}
{{- else }}object
{{- end }}
{{- end }}

{{- /* description drops the field's name from the start of its comment. */ -}}
{{- define "description" }}
{{- $text := regexReplaceAll (print "^" .Name "\\s+((is|are)\\s+)?") (default .Type.Doc .Doc) "" }}
{{- template "text" print (substr 0 1 $text | upper) (substr 1 -1 $text) }}
{{- end }}

{{- /* default leaves out an empty object, which only makes the defaults of its fields apply. */ -}}
{{- define "default" }}{{ if and . (ne (nospace .) "{}") }}`{{ . }}`{{ end }}{{ end }}

{{- /*
validation lists a field's allowed values and bounds. It adds those of a list's items or a map's values, which crd-ref-docs
keeps on their type. Regular expressions are too long for a table, and the API server's errors show them.
*/ -}}
{{- define "validation" }}
{{- $rules := .Validation }}
{{- with .Type.ValueType }}{{ range .Validation }}{{ $rules = append $rules (print "values:" .) }}{{ end }}{{ end }}
{{- if hasPrefix "[]" .Type.UID }}{{ range .Type.UnderlyingType.Validation }}{{ $rules = append $rules (print "items:" .) }}{{ end }}{{ end }}
{{- $shown := list }}
{{- range $rules }}{{ if regexMatch "^(items:|values:)?(Enum|Format|Min|Max|Exclusive)" . }}{{ $shown = append $shown . }}{{ end }}{{ end }}
{{- join "<br>" $shown }}
{{- end }}

{{- /* text puts a comment on one line, and escapes what Markdown would interpret. */ -}}
{{- define "text" }}{{ regexReplaceAll "\\s+" (trim .) " " | replace "|" "\\|" | replace "<" "&lt;" | replace "*" "\\*" }}{{ end }}
