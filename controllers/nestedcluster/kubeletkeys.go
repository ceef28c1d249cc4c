package nestedcluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	certutil "k8s.io/client-go/util/cert"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pubkeypin"
)

// maxKeys is the bound of status.kubeletClientKeys.
const maxKeys = 8

// kubeletClientKeys returns the public key pins by which the vn-agent recognises the tenant's API server: as a kubelet
// client, and as the front proxy of the metrics API.
func (r *Reconciler) kubeletClientKeys(ctx context.Context, cluster *clusterv1.Cluster) ([]string, error) {
	var pins []string
	for _, source := range []struct{ secret, file string }{
		{secret.Name(cluster.Name, names.KubeletClient), workload.Own},
		{workload.Tenant{Cluster: cluster.Name}.CertificatesName(names.APIServer), workload.ProxyClient},
	} {
		found := &corev1.Secret{}
		if err := r.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: source.secret}, found); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		// During a rotation, pods that have not been replaced yet use the former certificate.
		certs, err := certutil.ParseCertsPEM(slices.Concat(found.Data[workload.CertFile(source.file)], found.Data[workload.FormerCertFile(source.file)]))
		if err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "The vn-agent will not know the tenant by this certificate", "Secret", found.Name, "key", workload.CertFile(source.file))
		}
		for _, cert := range certs {
			// The CA in a chain may be shared between tenants, so it does not identify a caller.
			if key := pubkeypin.Of(cert); !cert.IsCA && !slices.Contains(pins, key) && len(pins) < maxKeys {
				pins = append(pins, key)
			}
		}
	}
	return pins, nil
}
