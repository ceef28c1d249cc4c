apiVersion: v1
kind: Namespace
metadata:
  name: nested-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
