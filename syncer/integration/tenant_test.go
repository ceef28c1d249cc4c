package integration

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
)

// tenant is an API server with the objects by which the syncer knows it.
type tenant struct {
	client.Client
	mapping.Tenant
	server *apiserver.Server
	// address is the cluster IP of its internal Service.
	address string
}

// ownTenant starts a tenant under a profile of its own, both with the name of the tenant. It takes a few seconds.
func ownTenant(t *testing.T, spec infrav1.TenantProfileSpec) *tenant {
	t.Helper()
	g, name := NewWithT(t), "own-"+rand.String(5)
	g.Expect(super.Admin.Create(t.Context(), &infrav1.TenantProfile{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})).To(Succeed())
	own, err := startTenant(t.Context(), name, name)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		g.Expect(own.end(context.Background())).To(Succeed())
		g.Expect(own.stop()).To(Succeed())
	})
	return own
}

func startTenant(ctx context.Context, name, profile string) (*tenant, error) {
	// No controller would lift the finalizers of claims and volumes, or make ServiceAccounts.
	server, err := apiserver.StartWith(apiserver.Options{
		Flags: map[string]string{
			"disable-admission-plugins": "ServiceAccount,StorageObjectInUseProtection",
			// A feature that the super cluster lacks.
			"feature-gates": "ContainerStopSignals=true",
		},
	})
	if err != nil {
		return nil, err
	}
	t := &tenant{server: server, Tenant: mapping.Tenant{Name: name, ID: string(uuid.NewUUID())}}
	if t.Client, err = client.New(server.Config, client.Options{Scheme: super.Admin.Scheme()}); err == nil {
		err = t.register(ctx, profile)
	}
	if err == nil {
		err = t.becomeReady(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, t.stop())
	}
	return t, nil
}

// stop first cuts off the syncer, as an API server waits a minute for its watchers.
func (t *tenant) stop() error {
	running.route(t.address, "")
	return t.server.Stop()
}

func (t *tenant) meta(suffix string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: metav1.NamespaceDefault, Name: t.Name + suffix,
		Labels: map[string]string{clusterv1.ClusterNameLabel: t.Name, keys.Shard: "0"},
	}
}

func (t *tenant) nestedCluster() *infrav1.NestedCluster {
	return &infrav1.NestedCluster{ObjectMeta: t.meta("")}
}

// register does what Cluster API core, the manager and the tenant's controller-manager would.
func (t *tenant) register(ctx context.Context, profile string) error {
	internal := &corev1.Service{ObjectMeta: t.meta("-internal"), Spec: corev1.ServiceSpec{
		Selector: map[string]string{"server": t.Name}, Ports: []corev1.ServicePort{{Port: 443}},
	}}
	cluster := &clusterv1.Cluster{ObjectMeta: t.meta(""), Spec: clusterv1.ClusterSpec{
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "NestedCluster", Name: t.Name},
	}}
	kubeconfig, host, err := kubeconfigOf(t.server)
	if err = errors.Join(err, super.Admin.Create(ctx, internal), super.Admin.Create(ctx, cluster)); err != nil {
		return err
	}
	t.address = internal.Spec.ClusterIP
	running.route(t.address, host)

	secret := &corev1.Secret{ObjectMeta: t.meta("-kubeconfig"), Type: clusterv1.ClusterSecretType, Data: map[string][]byte{"value": kubeconfig}}
	secret.Annotations = map[string]string{keys.InternalAddress: t.address}
	nc := t.nestedCluster()
	nc.Spec.Profile, nc.Spec.TenantID = profile, t.ID
	nc.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: t.Name, UID: cluster.UID}}
	return errors.Join(t.furnish(ctx, metav1.NamespaceDefault), super.Admin.Create(ctx, secret), super.Admin.Create(ctx, nc), decideID(ctx, nc, infrav1.TenantIDAccepted))
}

// decideID answers a NestedCluster's claim to its id, as the manager would.
func decideID(ctx context.Context, nc *infrav1.NestedCluster, phase infrav1.TenantIDPhase) error {
	patch := fmt.Appendf(nil, `{"status": {"tenantIDClaim": {"phase": %q}}}`, phase)
	return super.Admin.Status().Patch(ctx, nc, client.RawPatch(types.MergePatchType, patch))
}

// end deletes the Cluster, and then the NestedCluster as Cluster API would.
func (t *tenant) end(ctx context.Context) error {
	return errors.Join(
		client.IgnoreNotFound(super.Admin.Delete(ctx, &clusterv1.Cluster{ObjectMeta: t.meta("")})),
		client.IgnoreNotFound(super.Admin.Delete(ctx, t.nestedCluster())),
	)
}

// kubeconfigOf returns an admin's kubeconfig, and the address at which the server really listens.
func kubeconfigOf(server *apiserver.Server) ([]byte, string, error) {
	config := server.Config
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"c": {Server: config.Host, TLSServerName: "localhost", CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"u": {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{"x": {Cluster: "c", AuthInfo: "u"}},
		CurrentContext: "x",
	})
	return kubeconfig, strings.Trim(strings.TrimPrefix(config.Host, "https://"), "/"), err
}

// furnish gives a namespace what a controller-manager would.
func (t *tenant) furnish(ctx context.Context, namespace string) error {
	return errors.Join(
		t.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"}}),
		t.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: mapping.RootCA},
			Data:       map[string]string{"ca.crt": string(t.server.Config.CAData)},
		}),
	)
}

// becomeReady reports the tenant's DNS as running, and waits for the Ready condition.
func (t *tenant) becomeReady(ctx context.Context) error {
	var ready metav1.Condition
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, timeout, true, func(ctx context.Context) (bool, error) {
		dns := &appsv1.Deployment{}
		key := client.ObjectKey{Namespace: t.Namespace(metav1.NamespaceSystem), Name: mapping.Own("dns")}
		if super.Admin.Get(ctx, key, dns) == nil && dns.Status.AvailableReplicas == 0 {
			dns.Status = appsv1.DeploymentStatus{Replicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
			return false, super.Admin.Status().Update(ctx, dns)
		}
		var err error
		ready, err = t.ready()
		return ready.Status == metav1.ConditionTrue, err
	})
	if err != nil {
		return fmt.Errorf("tenant %s is not ready: %s: %w", t.Name, ready.Message, err)
	}
	return nil
}

// ready returns the NestedCluster's Ready condition.
func (t *tenant) ready() (metav1.Condition, error) {
	nc := t.nestedCluster()
	err := super.Admin.Get(context.Background(), client.ObjectKeyFromObject(nc), nc)
	if c := meta.FindStatusCondition(nc.Status.Conditions, infrav1.ReadyCondition); c != nil {
		return *c, err
	}
	return metav1.Condition{}, err
}
