package install

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
)

const providerName = "nested"

var ourProviders = []string{
	clusterctlv1.ManifestLabel(providerName, clusterctlv1.ControlPlaneProviderType),
	clusterctlv1.ManifestLabel(providerName, clusterctlv1.InfrastructureProviderType),
}

// inventory returns clusterctl's records of our providers.
func inventory(ctx context.Context, cluster *kube.Client) ([]unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(clusterctlv1.GroupVersion.WithKind("ProviderList"))
	if err := cluster.List(ctx, list); err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(p unstructured.Unstructured) bool {
		return !slices.Contains(ourProviders, p.GetName())
	}), nil
}

func providersInstalled(ctx context.Context, cluster *kube.Client) (bool, error) {
	providers, err := inventory(ctx, cluster)
	return len(providers) == len(ourProviders), err
}

// forgetProviders has the next clusterctl init apply our manifests over what is there. It would skip a provider that it
// has a record of, as the version is the same.
func forgetProviders(ctx context.Context, cluster *kube.Client) error {
	providers, err := inventory(ctx, cluster)
	for _, p := range providers {
		err = errors.Join(err, client.IgnoreNotFound(cluster.Delete(ctx, &p)))
	}
	return err
}
