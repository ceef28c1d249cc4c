{{- range until (int .Values.apps) }}
{{- $name := printf "app-%d" . }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}}
data: {LEVEL: info}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}}
stringData: {key: {{ $name }}}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec:
  selector: {app: {{ $name }}}
  ports: [{port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      serviceAccountName: {{ $name }}
      containers:
      - name: main
        image: {{ $.Values.image }}
        envFrom: [{configMapRef: {name: {{ $name }}}}]
        volumeMounts: [{name: key, mountPath: /key}]
      volumes: [{name: key, secret: {secretName: {{ $name }}}}]
{{- end }}
