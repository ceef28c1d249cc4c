// Package workload builds the StatefulSets and Services of a control plane. It does no I/O.
package workload

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// Tenant identifies a control plane. The names and labels of its objects are derived from it.
type Tenant struct {
	Namespace, Cluster, ControlPlane string
}

// TenantOf returns the Tenant that a component is part of.
func TenantOf(c v1alpha1.Component) Tenant {
	spec := c.CommonSpec()
	return Tenant{Namespace: c.GetNamespace(), Cluster: spec.ClusterName, ControlPlane: spec.ControlPlaneName}
}

// Name returns the name of a component, StatefulSet or Service.
func (t Tenant) Name(suffix string) string {
	return names.Component(t.Cluster, suffix)
}

// Host returns the DNS name of a Service.
func (t Tenant) Host(suffix string) string {
	return names.Host(t.Name(suffix), t.Namespace)
}

// CertificatesName returns the name of the one Secret that a component mounts.
func (t Tenant) CertificatesName(component string) string {
	return t.Cluster + "-" + component + "-certs"
}

// Selector returns the labels that pick a component's pods.
func (t Tenant) Selector(component string) map[string]string {
	return map[string]string{keys.ControlPlane: names.Label(t.ControlPlane), keys.Component: component}
}

// Labels returns the labels of a component's objects, or with no component those of the control plane as a whole.
func (t Tenant) Labels(component string) map[string]string {
	labels := map[string]string{keys.ControlPlane: names.Label(t.ControlPlane), clusterv1.ClusterNameLabel: t.Cluster}
	if component != "" {
		labels[keys.Component] = component
	}
	return labels
}

// Meta returns the metadata of an object that belongs to a component.
func (t Tenant) Meta(suffix, component string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: t.Namespace, Name: t.Name(suffix), Labels: t.Labels(component)}
}
