package wide

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

// storedPod is the name of each stored tenant's one pod.
const storedPod = "web"

// storedName is a stored tenant's name, and its id too.
func storedName(i int) string { return fmt.Sprint("tenant-", i) }

func storedPodNamespace(i int) string {
	return mapping.Tenant{Name: storedName(i), ID: storedName(i)}.Namespace(metav1.NamespaceDefault)
}

// storedTenants are the objects of ready tenants. The kubeconfig of each leads to the super cluster's own API server.
type storedTenants struct {
	super                client.Client
	kubeconfig, tokenKey []byte
	// original stands for every tenant's pod.
	original *corev1.Pod
	count    int
}

func newStoredTenants(ctx context.Context, r *rig.Rig) (*storedTenants, error) {
	kubeconfig, kubeconfigErr := os.ReadFile(r.Super.Kubeconfig())
	tokenKey, keyErr := os.ReadFile(filepath.Join(filepath.Dir(r.Super.Kubeconfig()), workload.TokenPublicKeysFile))
	s := &storedTenants{super: r.Client, kubeconfig: kubeconfig, tokenKey: tokenKey, original: pod(metav1.NamespaceDefault)}
	return s, errors.Join(kubeconfigErr, keyErr, r.Client.Create(ctx, s.original))
}

// pod returns one that no scheduler takes.
func pod(namespace string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: storedPod},
		Spec:       corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "main", Image: load.Pause}}},
	}
}

func (s *storedTenants) grow(ctx context.Context, tenants int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for ; s.count < tenants; s.count++ {
		i := s.count
		group.Go(func() error {
			return errors.Join(s.addTenant(ctx, storedName(i)), s.addCopy(ctx, storedName(i), storedPodNamespace(i)))
		})
	}
	return group.Wait()
}

func (s *storedTenants) addTenant(ctx context.Context, name string) error {
	meta := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}
	}
	t := tenant.Tenant{
		Cluster: clusterv1.Cluster{ObjectMeta: meta(name), Spec: clusterv1.ClusterSpec{
			InfrastructureRef: tenant.Ref(tenant.NestedClusterKind, name), ControlPlaneRef: tenant.Ref(tenant.ControlPlaneKind, name),
		}},
		NestedCluster: infrav1.NestedCluster{ObjectMeta: meta(name)},
		ControlPlane:  controlplanev1.NestedControlPlane{ObjectMeta: meta(name)},
	}
	t.NestedCluster.Spec.Profile, t.NestedCluster.Spec.TenantID = infrav1.DefaultProfile, name
	t.ControlPlane.Spec.Version, t.ControlPlane.Spec.ServiceAccountIssuer = parts.Super.Version, "https://"+name+".example.com"
	for _, part := range t.Parts() {
		if err := s.super.Create(ctx, part.Object); err != nil {
			return err
		}
	}
	var ready []metav1.Condition
	for _, condition := range []string{clusterv1.AvailableCondition, clusterv1.ReadyCondition} {
		ready = append(ready, metav1.Condition{Type: condition, Status: metav1.ConditionTrue, Reason: condition, LastTransitionTime: metav1.Now()})
	}
	t.Cluster.Status.Conditions, t.NestedCluster.Status.Conditions, t.ControlPlane.Status.Conditions = ready, slices.Clone(ready), slices.Clone(ready)
	for _, part := range t.Parts() {
		if err := s.super.Status().Update(ctx, part.Object); err != nil {
			return err
		}
	}
	return errors.Join(
		s.super.Create(ctx, &corev1.Secret{ObjectMeta: meta(secret.Name(name, secret.Kubeconfig)), Data: map[string][]byte{secret.KubeconfigDataName: s.kubeconfig}}),
		s.super.Create(ctx, &corev1.Secret{ObjectMeta: meta(secret.Name(name, secret.ServiceAccount)), Data: map[string][]byte{corev1.TLSCertKey: s.tokenKey}}),
	)
}

func (s *storedTenants) addCopy(ctx context.Context, id, namespace string) error {
	labels, copied := map[string]string{keys.Tenant: id}, pod(namespace)
	copied.Labels, copied.Annotations = labels, map[string]string{keys.UID: string(s.original.UID)}
	for _, obj := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: maps.Clone(labels), Annotations: map[string]string{keys.Namespace: metav1.NamespaceDefault}}},
		// The rig makes it too, but perhaps not before the pod comes.
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"}},
		copied,
	} {
		if err := s.super.Create(ctx, obj); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}
