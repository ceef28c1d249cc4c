apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
# Tells Cluster API which of our versions meets its contract.
- pairs:
    cluster.x-k8s.io/v1beta2: v1alpha1
resources:
- bases/controlplane.cluster.x-k8s.io_nestedapiservers.yaml
- bases/controlplane.cluster.x-k8s.io_nestedbackups.yaml
- bases/controlplane.cluster.x-k8s.io_nestedcontrollermanagers.yaml
- bases/controlplane.cluster.x-k8s.io_nestedcontrolplanes.yaml
- bases/controlplane.cluster.x-k8s.io_nestedcontrolplanetemplates.yaml
- bases/controlplane.cluster.x-k8s.io_nestedetcds.yaml
- bases/controlplane.cluster.x-k8s.io_nestedschedulers.yaml
- bases/controlplane.cluster.x-k8s.io_tenantclaims.yaml
- bases/controlplane.cluster.x-k8s.io_tenantpools.yaml
- bases/infrastructure.cluster.x-k8s.io_cellclasses.yaml
- bases/infrastructure.cluster.x-k8s.io_cells.yaml
- bases/infrastructure.cluster.x-k8s.io_deletedtenantrecords.yaml
- bases/infrastructure.cluster.x-k8s.io_deletedtenants.yaml
- bases/infrastructure.cluster.x-k8s.io_nestedclusters.yaml
- bases/infrastructure.cluster.x-k8s.io_nestedclustertemplates.yaml
- bases/infrastructure.cluster.x-k8s.io_tenantprofiles.yaml
- bases/infrastructure.cluster.x-k8s.io_targets.yaml
