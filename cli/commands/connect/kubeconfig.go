package connect

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/access"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
)

// minTTL is the shortest lifetime for which Kubernetes signs a certificate.
const minTTL = 10 * time.Minute

type kubeconfigOptions struct {
	localPort uint16
	identity  access.Identity
}

func kubeconfigCommand(f *cmdutil.Factory) *cobra.Command {
	var o kubeconfigOptions
	cmd := &cobra.Command{
		Use:   "kubeconfig NAME",
		Short: "Print a tenant's kubeconfig that works from here",
		Example: `  # The administrator's
  (umask 077; kubectl nested kubeconfig team-a > team-a.kubeconfig)

  # One that lasts a working day, and may do what the tenant's RBAC allows that user
  kubectl nested kubeconfig team-a --for ci --group deployers --ttl 8h`,
		Args: cmdutil.OneTenantName,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.validate(cmd.Flags().Changed("ttl")); err != nil {
				return cmdutil.UsageError(cmd, err)
			}
			return o.run(cmd.Context(), f, args[0])
		},
	}
	flags := cmd.Flags()
	flags.Uint16Var(&o.localPort, "local-port", 7443, "The port to forward, if the tenant cannot be reached without that.")
	// The flag is not called --user, because kubectl's --user chooses a user of the super cluster.
	flags.StringVar(&o.identity.User, "for", "", "Issue a short-lived certificate for this user of the tenant.")
	flags.StringArrayVar(&o.identity.Groups, "group", nil, "A group of that user's. It can be repeated.")
	flags.DurationVar(&o.identity.TTL, "ttl", time.Hour, "How long that certificate lasts, from 10m to a year. 'kubectl nested revoke' ends it sooner.")
	return cmd
}

func (o kubeconfigOptions) validate(ttlGiven bool) error {
	switch id := o.identity; {
	case o.localPort == 0:
		return fmt.Errorf("--local-port must be from 1 to 65535, not %d", o.localPort)
	case id.User == "" && (len(id.Groups) > 0 || ttlGiven):
		return errors.New("--group and --ttl need --for")
	case id.TTL < minTTL || id.TTL.Seconds() > math.MaxInt32:
		return fmt.Errorf("--ttl must be from %s to 68 years, not %s", minTTL, id.TTL)
	case slices.Contains(id.Groups, "system:masters"):
		return errors.New("--group: Kubernetes signs for no member of system:masters; bind the role cluster-admin to another group")
	}
	return nil
}

func (o kubeconfigOptions) run(ctx context.Context, f *cmdutil.Factory, name string) error {
	apiServer, err := lookupAPIServer(ctx, f, name)
	if err != nil {
		return err
	}
	if apiServer.ServiceErr != nil {
		f.Notef("Warning: only the kubeconfig's own endpoint is tried: %v", apiServer.ServiceErr)
	}
	kubeconfig := apiServer.Kubeconfig
	cluster := access.CurrentCluster(kubeconfig)
	endpoint, failures := apiServer.FindEndpoint(ctx)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case endpoint != "":
		cluster.Server = endpoint
	case apiServer.Service == nil:
		endpoint = cluster.Server
		f.Notef("Warning: tenant %q does not answer from here:\n  %s", name, strings.Join(failures, "\n  "))
	default:
		cluster.Server = fmt.Sprintf("https://127.0.0.1:%d", o.localPort)
		f.Notef("Tenant %q does not answer from here:\n  %s\nThis kubeconfig works while the following runs:\n  %s",
			name, strings.Join(failures, "\n  "), portForwardCommand(f.ConfigFlags, apiServer.Service, o.localPort))
	}
	if o.identity.User != "" {
		if kubeconfig, err = o.issue(ctx, apiServer, endpoint); err != nil {
			return err
		}
	}
	text, err := clientcmd.Write(*kubeconfig)
	if err != nil {
		return err
	}
	_, err = f.Out.Write(text)
	return err
}

// issue returns a kubeconfig for the identity. Without an endpoint, it forwards a port to the Service for as long as that takes.
func (o kubeconfigOptions) issue(ctx context.Context, apiServer *access.APIServer, endpoint string) (_ *api.Config, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if endpoint == "" && apiServer.Service != nil {
		if endpoint, err = apiServer.Forward(ctx, 0); err != nil {
			return nil, err
		}
	}
	return apiServer.IssueKubeconfig(ctx, endpoint, o.identity)
}

// portForwardCommand returns a kubectl command line for the super cluster that this command was run against.
func portForwardCommand(flags *genericclioptions.ConfigFlags, service *corev1.Service, localPort uint16) string {
	words := []string{"kubectl"}
	if *flags.KubeConfig != "" {
		words = append(words, "--kubeconfig="+*flags.KubeConfig)
	}
	if *flags.Context != "" {
		words = append(words, "--context="+*flags.Context)
	}
	return shellescape.QuoteCommand(append(words,
		"port-forward", "-n", service.Namespace, "service/"+service.Name, fmt.Sprintf("%d:%d", localPort, access.ServicePort)))
}
