# For Argo CD in the super cluster. See docs/gitops.md. Give the tenant a spec.expose, and register it when it is ready:
#
#   (umask 077; kubectl nested kubeconfig team-a -n tenants > team-a.kubeconfig)
#   argocd cluster add team-a-admin@team-a --kubeconfig team-a.kubeconfig --name team-a
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: team-a
  namespace: argocd
spec:
  project: default
  source: {repoURL: https://git.example.com/platform.git, path: tenants/team-a}
  destination: {name: in-cluster, namespace: tenants}
  syncPolicy:
    automated: {selfHeal: true}
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: team-a-apps
  namespace: argocd
spec:
  project: default
  source: {repoURL: https://git.example.com/platform.git, path: apps/team-a}
  destination: {name: team-a, namespace: default}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
