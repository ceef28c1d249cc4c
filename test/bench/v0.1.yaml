# The part of a NestedControlPlane's spec that undoes what has changed since v0.1 in how an idle control plane runs.
etcd:
  extraArgs:
  - {name: watch-progress-notify-interval, value: 5s}
