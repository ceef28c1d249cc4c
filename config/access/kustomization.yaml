# The provider acts with more rights than those who write its objects. These policies ask the authorizer whether the writer
# has the rights that a field calls for. Each looks only at what a write changes. See docs/access.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- cluster-classes.yaml
- clusters.yaml
- components.yaml
- control-planes.yaml
- data.yaml
- deleted-tenants.yaml
- pods.yaml
- pools.yaml
- profiles.yaml
- roles.yaml
- tenant-label.yaml
