{{/* Puts the values into a Deployment, and prints nothing. It takes the root and the Deployment. */}}
{{- define "nested.configure" }}
{{- $root := index . 0 }}{{ $deployment := index . 1 }}{{ $values := $root.Values }}
{{- $name := $deployment.metadata.name }}
{{- $own := get $values (trimPrefix "nested-" $name | camelcase | untitle) }}
{{- $pod := $deployment.spec.template.spec }}{{ $container := first $pod.containers }}

{{- $replicas := $own.replicas }}
{{- /* The waker takes no flags. */}}
{{- if $container.args }}
{{- $args := $container.args }}
{{- with $values.registry }}{{ $args = append $args (print "--image-registry=" .) }}{{ end }}
{{- with $values.logLevel }}{{ $args = append $args (print "--v=" .) }}{{ end }}
{{- with $own.shards }}
{{- $args = append $args (print "--shards=" .) }}{{ $replicas = add . $own.standbys }}
{{- end }}
{{- $_ := set $container "args" (concat $args $own.extraArgs) }}
{{- end }}

{{- $_ := set $deployment.spec "replicas" $replicas }}
{{- $_ := set $container "image" (printf "%s/%s:%s" ($values.registry | default $root.Chart.Annotations.registry) $container.image $root.Chart.AppVersion) }}
{{- $_ := mergeOverwrite $container.resources $own.resources }}
{{- $_ := mergeOverwrite $pod.nodeSelector $values.nodeSelector }}
{{- range $field := list "imagePullSecrets" "tolerations" "priorityClassName" }}
{{- with get $values $field }}{{ $_ := set $pod $field . }}{{ end }}
{{- end }}
{{- end }}
