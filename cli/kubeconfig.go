package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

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
	var id identity
	cmd := &cobra.Command{
		Use:   "kubeconfig NAME",
		Short: "Print a tenant's kubeconfig that works from here",
		Example: `  # The administrator's
  (umask 077; kubectl nested kubeconfig team-a > team-a.kubeconfig)

  # One that lasts a working day, and may do what the tenant's RBAC allows that user
  kubectl nested kubeconfig team-a --for ci --group deployers --ttl 8h`,
		Args: oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			if localPort == 0 {
				return usageError(cmd, fmt.Errorf("--local-port must be from 1 to 65535, not %d", localPort))
			}
			if err := id.validate(cmd.Flags().Changed("ttl")); err != nil {
				return usageError(cmd, err)
			}
			return a.kubeconfig(cmd.Context(), args[0], localPort, id)
		},
	}
	flags := cmd.Flags()
	flags.Uint16Var(&localPort, "local-port", 7443, "The port to forward, if the tenant cannot be reached without that.")
	// kubectl's --user chooses a user of the super cluster.
	flags.StringVar(&id.user, "for", "", "Issue a short-lived certificate for this user of the tenant.")
	flags.StringArrayVar(&id.groups, "group", nil, "A group of that user's. It can be repeated.")
	flags.DurationVar(&id.ttl, "ttl", time.Hour, "How long that certificate lasts, from 10m to a year. It cannot be revoked.")
	return cmd
}

// access is what the super cluster knows of the way to a tenant.
type access struct {
	super  client.Client
	key    client.ObjectKey
	config *api.Config
	// service is the users' Service. Where it is nil, hidden may say why.
	service *corev1.Service
	hidden  error
}

func (x *access) cluster() *api.Cluster {
	return x.config.Clusters[x.config.Contexts[x.config.CurrentContext].Cluster]
}

func (a *app) readAccess(ctx context.Context, name string) (x *access, err error) {
	x = &access{}
	if x.key, err = a.key(name); err != nil {
		return nil, err
	}
	if x.super, err = a.connect(); err != nil {
		return nil, err
	}
	if x.config, err = readKubeconfig(ctx, x.super, x.key); err != nil {
		return nil, err
	}
	if x.service, err = usersService(ctx, x.super, x.key); apierrors.IsForbidden(err) {
		x.hidden, err = err, nil
	}
	return x, err
}

func (a *app) kubeconfig(ctx context.Context, name string, localPort uint16, id identity) error {
	x, err := a.readAccess(ctx, name)
	if err != nil {
		return err
	}
	if x.hidden != nil {
		a.notef("Warning: only the kubeconfig's own endpoint is tried: %v", x.hidden)
	}
	cluster := x.cluster()
	server, failures := a.firstToAnswer(ctx, cluster, append(exposed(ctx, x.super, x.key), endpoints(cluster.Server, x.service)...))
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case server != "":
		cluster.Server = server
	case x.service == nil:
		a.notef("Warning: tenant %q does not answer from here:\n  %s", name, strings.Join(failures, "\n  "))
	default:
		cluster.Server = fmt.Sprintf("https://127.0.0.1:%d", localPort)
		a.notef("Tenant %q does not answer from here:\n  %s\nThis kubeconfig works while the following runs:\n  %s",
			name, strings.Join(failures, "\n  "), a.portForwardCommand(x.service, localPort))
	}
	if id.user != "" {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		if server == "" && x.service != nil {
			if server, err = a.forward(ctx, x.super, x.service, 0); err != nil {
				return err
			}
		}
		if err := a.issue(ctx, x, cmp.Or(server, cluster.Server), id); err != nil {
			return err
		}
	}
	text, err := clientcmd.Write(*x.config)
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
