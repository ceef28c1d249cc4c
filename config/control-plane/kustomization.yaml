# control-plane-components.yaml: the whole product.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: nested-system
labels:
- pairs:
    cluster.x-k8s.io/provider: control-plane-nested
resources:
- namespace.yaml
- ../access
- ../cell-node
- ../crd
- ../diagnostics
- ../manager
- ../priority
- ../syncer
- ../vn-agent
- ../waker
