apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- account.yaml
- deployment.yaml
- etcd-claims.yaml
- leader-election.yaml
- pools.yaml
- protection.yaml
- role.yaml
