# The part of a NestedControlPlane's spec that undoes what has changed since v0.1 in how an idle control plane runs.
etcd:
  extraArgs:
  - {name: watch-progress-notify-interval, value: 5s}
  patch:
    spec:
      containers:
      - name: etcd
        env: [{name: GOMAXPROCS, $patch: delete}]
apiServer:
  extraArgs:
  - {name: watch-cache-sizes, value: ""}
  patch:
    spec:
      containers:
      - name: apiserver
        env: [{name: GOMAXPROCS, $patch: delete}]
controllerManager:
  patch:
    spec:
      containers:
      - name: controller-manager
        env: [{name: GOMAXPROCS, $patch: delete}]
        readinessProbe: {periodSeconds: 3}
