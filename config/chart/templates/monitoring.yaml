{{- if .Values.monitoring.enabled }}
{{- $metadata := dict "name" "nested" "namespace" .Release.Namespace "labels" .Values.monitoring.labels }}
{{ toYaml (set (.Files.Get "monitoring/pod-monitor.yaml" | fromYaml) "metadata" $metadata) }}
---
{{ .Files.Get "monitoring/reader.yaml" | replace "namespace: nested-system" (print "namespace: " (quote .Release.Namespace)) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ toJson $metadata }}
spec:
{{ .Files.Get "monitoring/alerts.yaml" | indent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: nested-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {grafana_dashboard: "1"}
data:
  nested.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
