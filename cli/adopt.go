package cli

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
	certutil "k8s.io/client-go/util/cert"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

const internalPort = 443

type adoptOptions struct {
	from, service, certificate, profile string
	wait                                waitOptions
}

func (a *app) adoptCommand() *cobra.Command {
	var o adoptOptions
	cmd := &cobra.Command{
		Use:     "adopt NAME --from KUBECONFIG --service NAME --kubelet-client-certificate FILE",
		Short:   "Make a tenant of a control plane that something else runs, or renew its credentials",
		Example: "  kubectl nested adopt team-a --from admin.conf --service team-a-api --kubelet-client-certificate apiserver-kubelet-client.crt --wait",
		Args:    oneName,
		RunE:    func(cmd *cobra.Command, args []string) error { return a.adopt(cmd.Context(), args[0], o) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.from, "from", "", "An administrator's kubeconfig, with a certificate or a token, that works from here.")
	flags.StringVar(&o.service, "service", "", "A Service in this namespace that leads to the API server on port 443.")
	flags.StringVar(&o.certificate, "kubelet-client-certificate", "", "The file that the API server has for the flag of this name. No key is taken from it.")
	flags.StringVar(&o.profile, "profile", infrav1.DefaultProfile, "The TenantProfile of a new tenant.")
	for _, required := range []string{"from", "service", "kubelet-client-certificate"} {
		_ = cmd.MarkFlagRequired(required)
	}
	o.wait.addFlags(flags, "Return when the tenant's pods can run and its DNS answers.")
	a.dryRun.addFlag(flags)
	return cmd
}

func (a *app) adopt(ctx context.Context, name string, o adoptOptions) error {
	key, err := a.key(name)
	if err := errors.Join(err, o.wait.validate()); err != nil {
		return err
	}
	super, err := a.connect()
	if err != nil {
		return err
	}
	x := &access{super: super, key: key, service: &corev1.Service{}}
	if x.config, err = readOwnKubeconfig(o.from); err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	if err := super.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: o.service}, x.service); err != nil {
		return err
	}
	secrets, err := adoptionSecrets(x, o.certificate)
	if err != nil {
		return err
	}
	t, err := readTenant(ctx, super, key)
	switch {
	case err != nil:
	case !t.exists():
		err = a.enrol(ctx, x, t, o.profile, secrets)
	case !t.adopted() || t.cluster.DeletionTimestamp != nil:
		err = alreadyExists(key)
	}
	if err != nil {
		return err
	}
	for _, s := range secrets {
		s.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterKind.GroupVersion().String(), Kind: clusterKind.Kind, Name: name, UID: t.cluster.UID}}
		if err = super.Create(ctx, s); apierrors.IsAlreadyExists(err) {
			err = super.Patch(ctx, s, client.Merge)
		}
		if err != nil {
			return fmt.Errorf("writing the Secret %s: %w; the same command will go on from here", s.Name, err)
		}
	}
	if err := a.announce(fmt.Sprintf("tenant %q adopted", name)); err != nil || !a.waits(o.wait) {
		return err
	}
	return a.awaitReady(ctx, super, key, o.wait.timeout)
}

// readOwnKubeconfig returns the current context of a user's file, with the files that it names written into it.
func readOwnKubeconfig(path string) (*api.Config, error) {
	config, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err == nil {
		err = api.MinifyConfig(config)
	}
	if err == nil {
		err = api.FlattenConfig(config)
	}
	if err != nil {
		return nil, err
	}
	current := config.Contexts[config.CurrentContext]
	cluster, user := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
	if cluster == nil || user == nil || len(cluster.CertificateAuthorityData) == 0 || user.Token == "" && len(user.ClientKeyData) == 0 {
		return nil, errors.New("it must have a CA, and a client certificate or a token: the syncer runs no login program")
	}
	return config, nil
}

// adoptionSecrets returns what a control plane provider would have made.
func adoptionSecrets(x *access, certificateFile string) ([]*corev1.Secret, error) {
	spec := x.service.Spec
	if spec.ClusterIP == "" || spec.ClusterIP == corev1.ClusterIPNone || !slices.ContainsFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.Port == internalPort }) {
		return nil, fmt.Errorf("--service: %s must have a cluster IP and the port %d", x.service.Name, internalPort)
	}
	certs, err := certutil.CertsFromFile(certificateFile)
	if err != nil {
		return nil, fmt.Errorf("--kubelet-client-certificate: %w", err)
	}
	if certs[0].IsCA {
		return nil, errors.New("--kubelet-client-certificate: it is a CA's, and the vn-agent knows an API server by its own")
	}
	certificate, certErr := certutil.EncodeCertificates(certs...)
	kubeconfig, err := clientcmd.Write(*x.config)
	of := func(purpose secret.Purpose, file string, content []byte) *corev1.Secret {
		return &corev1.Secret{Type: clusterv1.ClusterSecretType, Data: map[string][]byte{file: content}, ObjectMeta: metav1.ObjectMeta{
			Namespace: x.key.Namespace, Name: secret.Name(x.key.Name, purpose), Labels: map[string]string{clusterv1.ClusterNameLabel: x.key.Name},
		}}
	}
	admin := of(secret.Kubeconfig, secret.KubeconfigDataName, kubeconfig)
	admin.Annotations = map[string]string{keys.InternalAddress: strings.Join(spec.ClusterIPs, ",")}
	return []*corev1.Secret{of(names.KubeletClient, secret.TLSCrtDataName, certificate), admin}, errors.Join(certErr, err)
}

// enrol makes the tenant's objects, once it is known that no harm comes of it. Nothing is synced until it has its Secrets.
func (a *app) enrol(ctx context.Context, x *access, t *tenant, profile string, secrets []*corev1.Secret) error {
	for _, s := range secrets {
		if err := x.super.Get(ctx, client.ObjectKeyFromObject(s), &corev1.Secret{}); err == nil {
			return fmt.Errorf("the name is taken: there is a Secret %s", s.Name)
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	if err := errors.Join(a.checkNodeless(ctx, x), checkProfile(ctx, x.super, profile, x.key.Namespace)); err != nil {
		return err
	}
	want := createOptions{profile: profile}.tenant(x.key)
	if t.share.UID == "" {
		if err := x.super.Create(ctx, &want.share); err != nil {
			return err
		}
	} else if owningCluster(&t.share) != "" || t.share.Spec.Profile != profile {
		return fmt.Errorf("the name is taken: there is another NestedCluster %s", x.key.Name)
	}
	t.cluster = want.cluster
	t.cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{}
	t.cluster.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: x.service.Spec.ClusterIP, Port: internalPort}
	return x.super.Create(ctx, &t.cluster)
}

// checkNodeless guards against the wrong kubeconfig: the syncer would take over a working cluster's pods and Services.
func (a *app) checkNodeless(ctx context.Context, x *access) error {
	config, err := a.asAdmin(x, x.cluster().Server)
	if err != nil {
		return err
	}
	config.Timeout = tenantPatience
	plane, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	nodes, err := plane.Nodes().List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	if len(nodes.Items) > 0 {
		return fmt.Errorf("the cluster at %s has nodes, such as %s: only a control plane with none can be adopted", config.Host, nodes.Items[0].Name)
	}
	return nil
}
