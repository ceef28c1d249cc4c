package tenants

import (
	"net"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// controlPlaneState returns what the manager has said of a tenant's control plane. For an adopted one, which no manager
// runs, it returns what the admin has put on the kubeconfig Secret.
func controlPlaneState(nc *infrav1.NestedCluster, cluster *clusterv1.Cluster, kubeconfig *corev1.Secret) (infrav1.ControlPlaneState, error) {
	state := nc.Status.ControlPlane
	if state.IsSet() {
		return state, nil
	}
	if awaitsManager(nc, cluster) {
		return state, notServed(infrav1.WaitingForControlPlaneReason, "Waiting for the manager to fill in status.controlPlane")
	}
	state.InternalAddresses = strings.Split(kubeconfig.Annotations[keys.InternalAddress], ",")
	state.Scheduler = kubeconfig.Annotations[keys.Scheduler] == "true"
	for _, address := range state.InternalAddresses {
		if _, err := netip.ParseAddr(address); err != nil {
			return state, notServed(infrav1.InvalidKubeconfigReason, "Secret %s: the annotation %s must list the cluster IPs of a Service "+
				"that leads to the API server", kubeconfig.Name, keys.InternalAddress)
		}
	}
	return state, nil
}

// awaitsManager reports whether the manager runs a tenant's control plane, and has yet to write its state.
func awaitsManager(nc *infrav1.NestedCluster, cluster *clusterv1.Cluster) bool {
	return !nc.Status.ControlPlane.IsSet() && cluster != nil && cluster.Spec.ControlPlaneRef.Kind == controlplanev1.NestedControlPlaneKind
}

// apiServerConfig returns how to reach the API server at its internal address, and notes its endpoint in the settings.
func apiServerConfig(kubeconfig *corev1.Secret, settings *translate.Settings) (*rest.Config, error) {
	config, err := targetcluster.Config(kubeconfig.Data[secret.KubeconfigDataName])
	if err != nil {
		return nil, err
	}
	settings.Endpoint = config.Host
	config.Host, config.UserAgent = "https://"+net.JoinHostPort(settings.APIAddresses[0], "443"), names.Syncer
	return config, nil
}
