package supercluster

import (
	"context"
	"fmt"
	"net"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// AwaitDefaultAccount returns as soon as a tenant, which need not exist yet, shows its default ServiceAccount.
func (s *Super) AwaitDefaultAccount(ctx context.Context, name string) error {
	var tenant corev1client.CoreV1Interface
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 10*time.Minute, true, func(ctx context.Context) (_ bool, err error) {
		if tenant == nil {
			tenant, err = s.clientByAddress(ctx, name)
			return false, client.IgnoreNotFound(err)
		}
		ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
		defer cancel()
		_, err = tenant.ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the default ServiceAccount of %s: %w", name, err)
	}
	return nil
}

// clientByAddress dials a cluster IP, as a name that is looked up too early stays unknown for a while.
func (s *Super) clientByAddress(ctx context.Context, name string) (corev1client.CoreV1Interface, error) {
	stored, err := s.Target.API.Secrets(s.Namespace).Get(ctx, secret.Name(name, secret.Kubeconfig), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(stored.Data[secret.KubeconfigDataName])
	if err != nil {
		return nil, err
	}
	internal, err := s.Target.API.Services(s.Namespace).Get(ctx, name+"-"+names.APIServerInternal, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	config.QPS, config.Host = -1, "https://"+net.JoinHostPort(internal.Spec.ClusterIP, "443")
	return corev1client.NewForConfig(config)
}
