package integration_test

import (
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/testtarget"
)

func TestTargetIsAddedDrainedAndRemoved(t *testing.T) {
	u, remote := newUser(t), testtarget.Start(t, "10.1.0.0/24")
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: targetcluster.Namespace}}
	u.Expect(remote.Delete(u.ctx, binding)).To(Succeed())
	kubeconfig, server := filepath.Join(t.TempDir(), "target"), remote.Server.Config
	u.Expect(clientcmd.WriteToFile(api.Config{
		Clusters:  map[string]*api.Cluster{"target": {Server: server.Host, CertificateAuthorityData: server.CAData}},
		AuthInfos: map[string]*api.AuthInfo{"admin": {ClientCertificateData: server.CertData, ClientKeyData: server.KeyData}},
		Contexts:  map[string]*api.Context{"target": {Cluster: "target", AuthInfo: "admin"}}, CurrentContext: "target",
	}, kubeconfig)).To(Succeed())
	u.deploy(t, names.Manager, "control-plane-nested")
	add, target := []string{"target", "add", "gpu", "--target-kubeconfig", kubeconfig}, &infrav1.Target{}
	stored := func() error { return super.Get(u.ctx, client.ObjectKey{Name: "gpu"}, target) }
	granted := func() error { return remote.Get(u.ctx, client.ObjectKeyFromObject(binding), binding) }

	u.Expect(u.fails("target", "add", "gpu")).To(ContainSubstring("--target-context or --target-kubeconfig is required"))
	u.Expect(u.fails("target", "add", "gpu.eu", "--target-kubeconfig", kubeconfig)).To(ContainSubstring("cannot name a target"))
	u.Expect(u.fails("target", "add", "gpu", "--target-context", "the super")).To(ContainSubstring("the super cluster itself"))
	u.Expect(u.fails(append(add, "--labels", "bad key=x")...)).To(ContainSubstring("metadata.labels"))
	u.Expect(u.prints(append(add, "--dry-run")...)).To(ContainSubstring("(dry run)"))
	u.Expect([]error{stored(), granted()}).To(HaveEach(Satisfy(apierrors.IsNotFound)))

	u.succeeds(append(add, "--routed", "--labels", "region=eu")...)
	u.succeeds(add...)
	u.Expect(stored()).To(Succeed())
	u.Expect(target).To(And(HaveField("Spec.Routed", true), HaveField("Labels", HaveKeyWithValue("region", "eu"))))
	secret := &corev1.Secret{}
	u.read(target.Spec.KubeconfigSecret, secret)
	account, err := targetcluster.Connect(secret.Data[targetcluster.SecretKey], nil)
	u.Expect(err).NotTo(HaveOccurred())
	u.Expect(account.Config.KeyData).To(BeEmpty())
	u.Eventually(account.MissingPermission).WithContext(u.ctx).Should(BeEmpty())

	u.succeeds("target", "drain", "gpu")
	u.Expect(stored()).To(Succeed())
	u.Expect(target.Spec.Drain).To(BeTrue())
	target.Status.Identity = remote.Identity
	u.Expect(super.Status().Update(u.ctx, target)).To(Succeed())
	u.Expect(u.fails("target", "remove", "gpu", "--target-context", "the super")).To(ContainSubstring("does not lead to the cluster"))

	// The manager pins no identity for a duplicate, or for any other Target that it refuses.
	u.succeeds("target", "add", "twin", "--target-kubeconfig", kubeconfig)
	u.Expect(u.fails("target", "remove", "twin", "--target-context", "the super")).To(ContainSubstring("does not lead to the cluster"))
	u.succeeds("target", "remove", "twin", "--target-kubeconfig", kubeconfig)
	u.Expect(granted()).To(Succeed())

	u.succeeds("target", "add", "refused", "--target-kubeconfig", kubeconfig)
	u.succeeds("target", "remove", "gpu", "--target-kubeconfig", kubeconfig, "--dry-run")
	u.succeeds("target", "remove", "gpu", "--wait")
	u.succeeds("target", "remove", "refused", "--target-kubeconfig", kubeconfig)
	u.Expect([]error{stored(), granted()}).To(HaveEach(Satisfy(apierrors.IsNotFound)))

	// No controller removes the namespace here.
	u.Expect(u.fails(append(add, "--timeout", "1s")...)).To(ContainSubstring("Deleting: the target's namespace " + targetcluster.Namespace))
}
