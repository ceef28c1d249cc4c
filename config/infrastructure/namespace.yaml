apiVersion: v1
kind: Namespace
metadata:
  name: nested-templates
