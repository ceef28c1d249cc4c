package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/access"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// adoptedServicePort is the port on which the syncer and the tenant's pods reach an adopted API server.
const adoptedServicePort = 443

type adoptOptions struct {
	from, service, certificate, profile string
	wait                                cmdutil.WaitFlags
}

func adoptCommand(f *cmdutil.Factory) *cobra.Command {
	var o adoptOptions
	cmd := &cobra.Command{
		Use:     "adopt NAME --from KUBECONFIG --service NAME --kubelet-client-certificate FILE",
		Short:   "Make a tenant of a control plane that something else runs, or renew its credentials",
		Example: "  kubectl nested adopt team-a --from admin.conf --service team-a-api --kubelet-client-certificate apiserver-kubelet-client.crt --wait",
		Args:    cmdutil.OneTenantName,
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), f, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.from, "from", "", "An administrator's kubeconfig, with a certificate or a token, that works from here.")
	flags.StringVar(&o.service, "service", "", "A Service in this namespace that leads to the API server on port 443.")
	flags.StringVar(&o.certificate, "kubelet-client-certificate", "", "The file that the API server has for the flag of this name. No key is taken from it.")
	flags.StringVar(&o.profile, "profile", infrav1.DefaultProfile, "The TenantProfile of a new tenant.")
	for _, required := range []string{"from", "service", "kubelet-client-certificate"} {
		_ = cmd.MarkFlagRequired(required)
	}
	o.wait.AddFlags(flags, "Return when the tenant's pods can run and its DNS answers.")
	f.DryRun.AddFlag(flags)
	return cmd
}

// adoption is a control plane that is about to be adopted.
type adoption struct {
	key        client.ObjectKey
	profile    string
	kubeconfig *api.Config
	service    corev1.Service
	// secrets are those that a control plane provider would have created.
	secrets []*corev1.Secret
}

func (o adoptOptions) run(ctx context.Context, f *cmdutil.Factory, name string) error {
	if err := o.wait.Validate(); err != nil {
		return err
	}
	super, key, err := f.Resolve(name)
	if err != nil {
		return err
	}
	a, err := o.load(ctx, super, key)
	if err != nil {
		return err
	}
	t, err := tenant.Read(ctx, super, key)
	if err != nil {
		return err
	}
	cluster := &t.Cluster
	switch {
	case t.Claim.UID != "":
		return tenant.AlreadyExists(key)
	case !t.Exists():
		if err := a.preflight(ctx, super, f.Dial); err != nil {
			return err
		}
		if cluster, err = a.createTenant(ctx, super, &t.NestedCluster); err != nil {
			return err
		}
	case !t.Adopted() || t.Deleting():
		return tenant.AlreadyExists(key)
	}
	if err := a.writeSecrets(ctx, super, cluster); err != nil {
		return err
	}
	if err := f.PrintResult("tenant %q adopted", name); err != nil || !f.ShouldWait(o.wait) {
		return err
	}
	return f.Waiter(o.wait).TenantReady(ctx, super, key)
}

// load reads and validates the files and the Service that the flags name.
func (o adoptOptions) load(ctx context.Context, super client.Reader, key client.ObjectKey) (*adoption, error) {
	kubeconfig, err := readKubeconfigFile(o.from)
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	a := &adoption{key: key, profile: o.profile, kubeconfig: kubeconfig}
	if err := super.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: o.service}, &a.service); err != nil {
		return nil, err
	}
	spec := a.service.Spec
	hasPort := slices.ContainsFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.Port == adoptedServicePort })
	if spec.ClusterIP == "" || spec.ClusterIP == corev1.ClusterIPNone || !hasPort {
		return nil, fmt.Errorf("--service: %s must have a cluster IP and the port %d", a.service.Name, adoptedServicePort)
	}
	certificate, err := readClientCertificateFile(o.certificate)
	if err != nil {
		return nil, fmt.Errorf("--kubelet-client-certificate: %w", err)
	}
	kubeconfigText, err := clientcmd.Write(*kubeconfig)
	if err != nil {
		return nil, err
	}
	kubeconfigSecret := clusterSecret(key, secret.Kubeconfig, secret.KubeconfigDataName, kubeconfigText)
	kubeconfigSecret.Annotations = map[string]string{keys.InternalAddress: strings.Join(spec.ClusterIPs, ",")}
	a.secrets = []*corev1.Secret{clusterSecret(key, names.KubeletClient, secret.TLSCrtDataName, certificate), kubeconfigSecret}
	return a, nil
}

func clusterSecret(cluster client.ObjectKey, purpose secret.Purpose, dataKey string, content []byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cluster.Namespace, Name: secret.Name(cluster.Name, purpose), Labels: map[string]string{clusterv1.ClusterNameLabel: cluster.Name},
		},
		Type: clusterv1.ClusterSecretType,
		Data: map[string][]byte{dataKey: content},
	}
}

// preflight checks that a new tenant would overwrite no Secret and take over no working cluster.
func (a *adoption) preflight(ctx context.Context, super client.Reader, dial access.DialFunc) error {
	for _, s := range a.secrets {
		err := super.Get(ctx, client.ObjectKeyFromObject(s), &corev1.Secret{})
		if err == nil {
			return fmt.Errorf("the name is taken: there is a Secret %s", s.Name)
		}
		if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return errors.Join(a.checkNoNodes(ctx, dial), checkProfile(ctx, super, a.profile, a.key.Namespace))
}

// checkNoNodes guards against the wrong kubeconfig, with which the syncer would take over a working cluster's pods and Services.
func (a *adoption) checkNoNodes(ctx context.Context, dial access.DialFunc) error {
	config, err := access.RESTConfig(a.kubeconfig, access.CurrentCluster(a.kubeconfig).Server, dial)
	if err != nil {
		return err
	}
	config.Timeout = access.RequestTimeout
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	nodes, err := core.Nodes().List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	if len(nodes.Items) > 0 {
		return fmt.Errorf("the cluster at %s has nodes, such as %s: only a control plane with none can be adopted", config.Host, nodes.Items[0].Name)
	}
	return nil
}

// createTenant creates the NestedCluster, unless an interrupted run has left it, and then the Cluster. The syncer does nothing
// for the tenant until the Secrets exist.
func (a *adoption) createTenant(ctx context.Context, super client.Client, existing *infrav1.NestedCluster) (*clusterv1.Cluster, error) {
	want := settings{profile: a.profile}.newTenant(a.key)
	if existing.UID == "" {
		if err := super.Create(ctx, &want.NestedCluster); err != nil {
			return nil, err
		}
	} else if tenant.OwningCluster(existing) != "" || existing.Spec.Profile != a.profile {
		return nil, fmt.Errorf("the name is taken: there is another NestedCluster %s", a.key.Name)
	}
	cluster := &want.Cluster
	cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{}
	cluster.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: a.service.Spec.ClusterIP, Port: adoptedServicePort}
	return cluster, super.Create(ctx, cluster)
}

// writeSecrets creates or updates the Secrets, with the Cluster as their owner.
func (a *adoption) writeSecrets(ctx context.Context, super client.Client, cluster *clusterv1.Cluster) error {
	owner := metav1.OwnerReference{APIVersion: tenant.ClusterKind.GroupVersion().String(), Kind: tenant.ClusterKind.Kind, Name: cluster.Name, UID: cluster.UID}
	for _, s := range a.secrets {
		s.OwnerReferences = []metav1.OwnerReference{owner}
		err := super.Create(ctx, s)
		if apierrors.IsAlreadyExists(err) {
			err = super.Patch(ctx, s, client.Merge)
		}
		if err != nil {
			return fmt.Errorf("writing the Secret %s: %w; the same command will go on from here", s.Name, err)
		}
	}
	return nil
}
