package cli

import (
	"context"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	var localPort uint16
	cmd := &cobra.Command{
		Use:     "kubeconfig NAME",
		Short:   "Print a tenant admin's kubeconfig that works from here",
		Example: "  (umask 077; kubectl nested kubeconfig team-a > team-a.kubeconfig)",
		Args:    oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			if localPort == 0 {
				return usageError(cmd, fmt.Errorf("--local-port must be from 1 to 65535, not %d", localPort))
			}
			return a.kubeconfig(cmd.Context(), args[0], localPort)
		},
	}
	cmd.Flags().Uint16Var(&localPort, "local-port", 7443, "The port to forward, if the tenant cannot be reached without that.")
	return cmd
}

func (a *app) kubeconfig(ctx context.Context, name string, localPort uint16) error {
	key, err := a.key(name)
	if err != nil {
		return err
	}
	super, err := a.connect()
	if err != nil {
		return err
	}
	config, err := readKubeconfig(ctx, super, key)
	if err != nil {
		return err
	}
	service, err := usersService(ctx, super, key)
	if apierrors.IsForbidden(err) {
		a.notef("Warning: only the kubeconfig's own endpoint is tried: %v", err)
	} else if err != nil {
		return err
	}

	cluster := config.Clusters[config.Contexts[config.CurrentContext].Cluster]
	server, failures := a.firstToAnswer(ctx, cluster, endpoints(cluster.Server, service))
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case server != "":
		cluster.Server = server
	case service == nil:
		a.notef("Warning: tenant %q does not answer from here:\n  %s", name, strings.Join(failures, "\n  "))
	default:
		cluster.Server = fmt.Sprintf("https://127.0.0.1:%d", localPort)
		a.notef("Tenant %q does not answer from here:\n  %s\nThis kubeconfig works while the following runs:\n  %s",
			name, strings.Join(failures, "\n  "), a.portForwardCommand(service, localPort))
	}
	text, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	_, err = a.Out.Write(text)
	return err
}

// readKubeconfig returns the tenant's kubeconfig, whose current context is known to name a cluster.
func readKubeconfig(ctx context.Context, super client.Reader, key client.ObjectKey) (*api.Config, error) {
	stored, name := &corev1.Secret{}, secret.Name(key.Name, secret.Kubeconfig)
	err := super.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, stored)
	if apierrors.IsNotFound(err) {
		return nil, whyNoKubeconfig(ctx, super, key)
	}
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.Load(stored.Data[secret.KubeconfigDataName])
	if err != nil {
		return nil, fmt.Errorf("the Secret %q holds no kubeconfig: %w", name, err)
	}
	if current := config.Contexts[config.CurrentContext]; current == nil || config.Clusters[current.Cluster] == nil {
		return nil, fmt.Errorf("the Secret %q holds no kubeconfig whose current context names a cluster", name)
	}
	return config, nil
}

func whyNoKubeconfig(ctx context.Context, super client.Reader, key client.ObjectKey) error {
	t, err := readTenant(ctx, super, key)
	switch {
	case err != nil:
		return err
	case !t.exists():
		return notFound(key)
	case t.cluster.DeletionTimestamp != nil:
		return fmt.Errorf("tenant %q is being deleted", key.Name)
	case t.ready():
		return fmt.Errorf("tenant %q has no Secret %q", key.Name, secret.Name(key.Name, secret.Kubeconfig))
	}
	return fmt.Errorf("tenant %q has no kubeconfig yet: %s", key.Name, t.obstacle())
}

// portForwardCommand leads to the same super cluster as this command did.
func (a *app) portForwardCommand(service *corev1.Service, localPort uint16) string {
	words := []string{"kubectl"}
	if path := *a.flags.KubeConfig; path != "" {
		words = append(words, "--kubeconfig="+path)
	}
	if name := *a.flags.Context; name != "" {
		words = append(words, "--context="+name)
	}
	return shellescape.QuoteCommand(append(words,
		"port-forward", "-n", service.Namespace, "service/"+service.Name, fmt.Sprintf("%d:%d", localPort, usersPort)))
}
