package controllers

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/netpol"
)

// Cache limits a manager's cache to the control planes' own objects, Cluster API's Secrets and the provider's Secrets and pods.
func (o Options) Cache() (cache.Options, error) {
	ours, err := labels.NewRequirement(keys.ControlPlane, selection.Exists, nil)
	if err != nil {
		return cache.Options{}, err
	}
	ofCluster, err := labels.NewRequirement(clusterv1.ClusterNameLabel, selection.Exists, nil)
	if err != nil {
		return cache.Options{}, err
	}
	secrets := map[string]cache.Config{o.Scope.Namespace: {LabelSelector: labels.NewSelector().Add(*ofCluster)}}
	secrets[o.OwnNamespace] = cache.Config{LabelSelector: labels.Everything()}
	labelled := cache.ByObject{Label: labels.NewSelector().Add(*ours)}
	pods := map[string]cache.Config{o.Scope.Namespace: {LabelSelector: labelled.Label}}
	pods[o.OwnNamespace] = cache.Config{LabelSelector: labels.Everything()}
	return cache.Options{
		DefaultNamespaces:           o.Scope.Namespaces(),
		DefaultTransform:            cache.TransformStripManagedFields(),
		ReaderFailOnMissingInformer: true,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Secret{}: {Namespaces: secrets},
			// A tenant's peer addresses are in a namespace that the syncer creates.
			&corev1.ConfigMap{}:             {Label: labelled.Label, Namespaces: map[string]cache.Config{cache.AllNamespaces: {}}},
			&corev1.Service{}:               labelled,
			&corev1.Pod{}:                   {Namespaces: pods},
			&discoveryv1.EndpointSlice{}:    {Label: labels.SelectorFromSet(labels.Set{discoveryv1.LabelManagedBy: keys.WakerSliceManager})},
			&corev1.PersistentVolumeClaim{}: labelled,
			&appsv1.StatefulSet{}:           labelled,
			&appsv1.Deployment{}:            labelled,
			&corev1.Node{}:                  {Transform: netpol.TrimNode},
			&networkingv1.NetworkPolicy{}:   labelled,
			&networkingv1.Ingress{}:         labelled,
			&policyv1.PodDisruptionBudget{}: labelled,
		},
	}, nil
}
