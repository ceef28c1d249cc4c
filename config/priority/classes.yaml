# clusterctl deletes a cluster-scoped object only if its name begins with that of the provider's namespace.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: nested-system-provider
value: 100002000
description: The provider's own pods, on which every tenant depends.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: nested-system-control-plane
value: 100001000
description: The pods of tenants' control planes, and those that back up and restore them.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: nested-system-tenant-dns
value: 100000000
description: The DNS servers of tenants.
