# For Flux in the super cluster, with a GitRepository called platform. See docs/gitops.md.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: team-a
  namespace: tenants
spec:
  sourceRef: {kind: GitRepository, name: platform, namespace: flux-system}
  path: ./tenants/team-a
  interval: 10m
  timeout: 10m
  prune: true
  healthChecks:
  - {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: NestedCluster, namespace: tenants, name: team-a}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: team-a-apps
  namespace: tenants
spec:
  dependsOn: [{name: team-a}]
  sourceRef: {kind: GitRepository, name: platform, namespace: flux-system}
  path: ./apps/team-a
  interval: 10m
  prune: true
  kubeConfig:
    secretRef: {name: team-a-kubeconfig}
