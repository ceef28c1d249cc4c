package install

import (
	"context"
	"errors"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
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

// standInForCertManager installs cert-manager's CRDs and waits until they are served. If they were not, clusterctl
// would try to download cert-manager.
func standInForCertManager(ctx context.Context, cluster *kube.Client, crds string) error {
	served := func(ctx context.Context) (err error) {
		for _, kind := range []string{"IssuerList", "CertificateList"} {
			list := &metav1.PartialObjectMetadataList{}
			list.SetGroupVersionKind(schema.GroupVersionKind{Group: "cert-manager.io", Version: "v1", Kind: kind})
			err = errors.Join(err, cluster.List(ctx, list))
		}
		return err
	}
	if served(ctx) == nil {
		return nil
	}
	manifests, err := os.ReadFile(crds)
	if err != nil {
		return err
	}
	if err := cluster.ApplyYAML(ctx, manifests); err != nil {
		return err
	}
	return kube.Until(ctx, "cert-manager's CRDs", served)
}
