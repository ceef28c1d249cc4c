package standin

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsinformers "k8s.io/client-go/informers/apps/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// Namespaces gives each its default ServiceAccount and the ConfigMap of the CA, which is empty as no pod mounts it.
func Namespaces(ctx context.Context, api kubernetes.Interface) error {
	return reconcile(ctx, coreinformers.NewNamespaceInformer(api, 0, nil), func(ns *corev1.Namespace) error {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
		if _, err := api.CoreV1().ServiceAccounts(ns.Name).Create(ctx, account, metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		_, err := api.CoreV1().ConfigMaps(ns.Name).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: mapping.RootCA}}, metav1.CreateOptions{})
		return client.IgnoreAlreadyExists(err)
	})
}

// Deployments reports each as available, with no pods behind it. A tenant is ready only while its CoreDNS is.
func Deployments(ctx context.Context, api kubernetes.Interface) error {
	return reconcile(ctx, appsinformers.NewDeploymentInformer(api, metav1.NamespaceAll, 0, nil), func(d *appsv1.Deployment) error {
		if d.Status.ObservedGeneration == d.Generation {
			return nil
		}
		d, n := d.DeepCopy(), *d.Spec.Replicas
		d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n}
		_, err := api.AppsV1().Deployments(d.Namespace).UpdateStatus(ctx, d, metav1.UpdateOptions{})
		return err
	})
}
