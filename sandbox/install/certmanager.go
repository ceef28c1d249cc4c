package install

import (
	"context"
	"errors"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
)

// trialNamespace is where each clusterctl init tries out cert-manager. It then deletes the namespace and does not wait.
const trialNamespace = "cert-manager-test"

// standInForCertManager installs cert-manager's CRDs and waits until they are served.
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

// waitForLastTrial is needed when one clusterctl init soon follows another: its trial would never succeed.
func waitForLastTrial(ctx context.Context, cluster *kube.Client) error {
	return kube.Until(ctx, "namespace "+trialNamespace+" to go", func(ctx context.Context) error {
		namespace := &corev1.Namespace{}
		if err := cluster.Get(ctx, client.ObjectKey{Name: trialNamespace}, namespace); err != nil {
			return client.IgnoreNotFound(err)
		}
		if namespace.DeletionTimestamp != nil {
			return errors.New("it is terminating")
		}
		return nil
	})
}
