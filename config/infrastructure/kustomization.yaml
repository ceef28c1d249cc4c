# infrastructure-components.yaml: clusterctl takes cluster templates only from an infrastructure provider, and keeps its
# record of each provider in a namespace. This one is not nested-system, so deleting it cannot take the product along.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
- pairs:
    cluster.x-k8s.io/provider: infrastructure-nested
resources:
- namespace.yaml
