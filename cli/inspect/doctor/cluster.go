package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/provider"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

const minKubernetesVersion = "1.33"

// clusterChecks are the checks of the super cluster itself.
type clusterChecks struct {
	super      client.Client
	gitVersion string
}

func (c clusterChecks) kubernetes(context.Context) (Finding, error) {
	v, err := version.ParseGeneric(c.gitVersion)
	if err != nil {
		return Finding{}, err
	}
	if v.LessThan(version.MustParseGeneric(minKubernetesVersion)) {
		return newFinding(Failed, c.gitVersion, "Upgrade the super cluster to "+minKubernetesVersion+" or later"), nil
	}
	return newFinding(OK, c.gitVersion, ""), nil
}

func (c clusterChecks) clusterAPI(ctx context.Context) (Finding, error) {
	kind := tenant.ClusterKind
	if _, err := c.super.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); meta.IsNoMatchError(err) {
		return newFinding(Failed, "There is no kind Cluster in "+kind.GroupVersion().String(),
			"Install or upgrade to Cluster API v1.14, as this does: "+provider.InstallCommand), nil
	}
	deployments, err := provider.Deployments(ctx, c.super, provider.Core)
	if err != nil {
		return Finding{}, err
	}
	if len(deployments) == 0 {
		return newFinding(Failed, "Its controller is not installed", provider.InstallCommand), nil
	}
	return availability(deployments), nil
}

func (c clusterChecks) providerInstalled(ctx context.Context) (Finding, error) {
	deployments, err := provider.Deployments(ctx, c.super, provider.Nested)
	if err != nil {
		return Finding{}, err
	}
	for _, name := range []string{names.Manager, names.Syncer, names.VNAgent} {
		if !slices.ContainsFunc(deployments, func(d appsv1.Deployment) bool { return d.Name == name }) {
			return newFinding(Failed, "There is no Deployment "+name, provider.InstallCommand), nil
		}
	}
	// Cells and sleep are optional, so the cell node and the waker may be scaled to zero.
	finding := availability(slices.DeleteFunc(slices.Clone(deployments), func(d appsv1.Deployment) bool {
		return (d.Name == names.CellNodeDeployment || d.Name == names.WakerDeployment) && ptr.Equal(d.Spec.Replicas, new(int32(0)))
	}))
	if finding.Result == OK && len(provider.Versions(deployments)) > 1 {
		finding.Result, finding.Remedy = Warning, "Its programs differ in version: finish the upgrade"
	}
	return finding, nil
}

// availability fails for the first Deployment without an available pod. There must be at least one Deployment.
func availability(deployments []appsv1.Deployment) Finding {
	for _, d := range deployments {
		if d.Status.AvailableReplicas == 0 {
			return newFinding(Failed, d.Name+" has no available pod",
				fmt.Sprintf("Read its events and log: kubectl -n %s describe pods; kubectl -n %[1]s logs deployment/%s", d.Namespace, d.Name))
		}
	}
	return newFinding(OK, strings.Join(provider.Versions(deployments), ", ")+" in "+deployments[0].Namespace, "")
}

func (c clusterChecks) storage(ctx context.Context) (Finding, error) {
	var classes storagev1.StorageClassList
	if err := c.super.List(ctx, &classes); err != nil {
		return Finding{}, err
	}
	for _, class := range classes.Items {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
			return newFinding(OK, "The default StorageClass is "+class.Name, ""), nil
		}
	}
	return newFinding(Failed, "There is no default StorageClass, so a tenant's etcd gets no volume unless its control plane names a class",
		"kubectl annotate storageclass NAME storageclass.kubernetes.io/is-default-class=true"), nil
}
