//go:build e2e

package e2e

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// tenant is a ready tenant.
type tenant struct {
	*cluster
	// meta names its Cluster, NestedCluster and NestedControlPlane.
	meta    metav1.ObjectMeta
	mapping mapping.Tenant
}

// createTenant runs `kubectl nested create --wait` with more flags.
func createTenant(ctx context.Context, namespace, name string, flags ...string) (*tenant, error) {
	args := append([]string{"nested", "create", name, "-n", namespace, "--wait", "--timeout=5m"}, flags...)
	if _, err := super.kubectl(ctx, args...); err != nil {
		return nil, err
	}
	return openTenant(ctx, namespace, name)
}

// openTenant connects with what `kubectl nested kubeconfig` prints.
func openTenant(ctx context.Context, namespace, name string) (*tenant, error) {
	t := &tenant{meta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	owner, err := read(ctx, super, &clusterv1.Cluster{ObjectMeta: t.meta})()
	if err != nil {
		return nil, err
	}
	nestedCluster, err := read(ctx, super, &infrav1.NestedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: owner.Spec.InfrastructureRef.Name}})()
	if err != nil {
		return nil, err
	}
	t.mapping = mapping.Tenant{Name: nestedCluster.Name, ID: nestedCluster.Spec.TenantID}
	text, err := super.kubectl(ctx, "nested", "kubeconfig", name, "-n", namespace)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(workDir, namespace+"_"+name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return nil, err
	}
	t.cluster, err = connect(path)
	return t, err
}

// part names one of the control plane's objects, such as "etcd-0".
func (t *tenant) part(suffix string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: t.meta.Namespace, Name: t.meta.Name + "-" + suffix}
}

const sharedNamespace = "e2e"

var sharedNames = [2]string{"red", "blue"}

var shared struct {
	once    sync.Once
	tenants [2]*tenant
	errs    [2]error
}

// sharedTenants returns two tenants with all defaults, made on first use. A test keeps to namespaces of its own in
// them, and one that disturbs a control plane makes its own tenant.
func sharedTenants(t testing.TB) (red, blue *tenant) {
	t.Helper()
	shared.once.Do(func() {
		var group wait.Group
		for i, name := range sharedNames {
			group.Start(func() { shared.tenants[i], shared.errs[i] = sharedTenant(context.Background(), name) })
		}
		group.Wait()
		if errors.Join(shared.errs[:]...) != nil {
			showTenants(t, sharedNamespace)
		}
	})
	NewWithT(t).Expect(errors.Join(shared.errs[:]...)).To(Succeed())
	return shared.tenants[0], shared.tenants[1]
}

func sharedTenant(ctx context.Context, name string) (*tenant, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: sharedNamespace}}
	if err := super.Create(ctx, namespace); client.IgnoreAlreadyExists(err) != nil {
		return nil, err
	}
	if !*keep {
		if err := deleteTenant(ctx, sharedNamespace, name); err != nil {
			return nil, err
		}
	}
	t, err := createTenant(ctx, sharedNamespace, name)
	if *keep && err != nil && strings.Contains(err.Error(), "(AlreadyExists)") {
		return openTenant(ctx, sharedNamespace, name)
	}
	return t, err
}

func deleteTenant(ctx context.Context, namespace, name string) error {
	// Its namespaces may queue behind the hundred that TestIsolation leaves to the super cluster's namespace controller.
	_, err := super.kubectl(ctx, "nested", "delete", name, "-n", namespace, "--ignore-not-found", "--purge", "--wait", "--timeout="+(4*waitTimeout).String())
	return err
}

func removeSharedTenants() error {
	if *keep {
		return nil
	}
	var errs [2]error
	var group wait.Group
	for i, name := range sharedNames {
		group.Start(func() { errs[i] = deleteTenant(context.Background(), sharedNamespace, name) })
	}
	group.Wait()
	return errors.Join(errs[:]...)
}
