package access

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// readKubeconfig returns a tenant's kubeconfig for people. A control plane that the provider does not run has only Cluster
// API's kubeconfig, which is returned instead. The current context of the result names a cluster.
func readKubeconfig(ctx context.Context, super client.Reader, key client.ObjectKey) (*api.Config, error) {
	stored, name := &corev1.Secret{}, secret.Name(key.Name, secret.Kubeconfig)
	err := super.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, stored)
	if apierrors.IsNotFound(err) {
		return nil, whyNoKubeconfig(ctx, super, key)
	}
	if err != nil {
		return nil, err
	}
	text, found := stored.Data[names.UserKubeconfig]
	if !found {
		text = stored.Data[secret.KubeconfigDataName]
	}
	config, err := clientcmd.Load(text)
	if err != nil {
		return nil, fmt.Errorf("the Secret %q holds no kubeconfig: %w", name, err)
	}
	if current := config.Contexts[config.CurrentContext]; current == nil || config.Clusters[current.Cluster] == nil {
		return nil, fmt.Errorf("the Secret %q holds no kubeconfig whose current context names a cluster", name)
	}
	return config, nil
}

func whyNoKubeconfig(ctx context.Context, super client.Reader, key client.ObjectKey) error {
	t, err := tenant.Get(ctx, super, key)
	switch {
	case err != nil:
		return err
	case t.Deleting():
		return fmt.Errorf("tenant %q is being deleted", t.Name())
	case t.Ready():
		return fmt.Errorf("tenant %q has no Secret %q", t.Name(), secret.Name(key.Name, secret.Kubeconfig))
	}
	return fmt.Errorf("tenant %q has no kubeconfig yet: %s", t.Name(), t.BlockingCondition())
}

// renamed returns a kubeconfig's current context under the names that the manager would give it for a Cluster of that name.
func renamed(kubeconfig *api.Config, name string) *api.Config {
	current, user := *kubeconfig.Contexts[kubeconfig.CurrentContext], name+"-admin"
	out := api.NewConfig()
	out.CurrentContext, out.Clusters[name] = user+"@"+name, CurrentCluster(kubeconfig)
	if credentials := kubeconfig.AuthInfos[current.AuthInfo]; credentials != nil {
		out.AuthInfos[user] = credentials
	}
	current.Cluster, current.AuthInfo = name, user
	out.Contexts[out.CurrentContext] = &current
	return out
}

// CurrentCluster returns the cluster of a kubeconfig's current context, which must exist.
func CurrentCluster(kubeconfig *api.Config) *api.Cluster {
	return kubeconfig.Clusters[kubeconfig.Contexts[kubeconfig.CurrentContext].Cluster]
}

// RESTConfig returns a connection to the endpoint as the kubeconfig's current user. It takes only the credentials that are
// written in the kubeconfig: someone else may have stored it, so a program or a file that it names is never run or read.
func RESTConfig(kubeconfig *api.Config, endpoint string, dial DialFunc) (*rest.Config, error) {
	user, cluster := kubeconfig.AuthInfos[kubeconfig.Contexts[kubeconfig.CurrentContext].AuthInfo], CurrentCluster(kubeconfig)
	if user == nil {
		return nil, errors.New("the tenant's kubeconfig has no user")
	}
	return &rest.Config{
		Host: endpoint, Dial: dial, BearerToken: user.Token, UserAgent: "kubectl-nested",
		TLSClientConfig: rest.TLSClientConfig{
			CAData: cluster.CertificateAuthorityData, ServerName: cluster.TLSServerName, CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
		},
	}, nil
}
