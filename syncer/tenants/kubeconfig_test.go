package tenants

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

func FuzzAKubeconfigNamesNothingOfOurs(f *testing.F) {
	f.Add(`{current-context: x, contexts: [{name: x, context: {cluster: c, user: u}}], users: [{name: u, user: {token: t, tokenFile: /a, exec: {command: b}}}],
clusters: [{name: c, cluster: {certificate-authority-data: eA==, proxy-url: "http://example.com"}}]}`, "10.0.0.1,fd00::1")
	f.Fuzz(func(t *testing.T, kubeconfig, addresses string) {
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{keys.InternalAddress: addresses}}, Data: map[string][]byte{"value": []byte(kubeconfig)},
		}
		state, err := controlPlaneState(&infrav1.NestedCluster{}, &clusterv1.Cluster{}, secret)
		if err != nil {
			return
		}
		if config, err := apiServerConfig(secret, &translate.Settings{APIAddresses: state.InternalAddresses}); err == nil {
			g := NewWithT(t)
			g.Expect(config.BearerTokenFile + config.CAFile + config.CertFile + config.KeyFile).To(BeEmpty())
			g.Expect(config).To(And(HaveField("ExecProvider", BeNil()), HaveField("Proxy", BeNil()), HaveField("Host", HaveSuffix(":443"))))
		}
	})
}

func TestOnlyAnAdoptedControlPlaneIsDescribedByItsSecret(t *testing.T) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{keys.InternalAddress: "10.0.0.1,fd00::1", keys.Scheduler: "true"}}}
	annotated := infrav1.ControlPlaneState{InternalAddresses: []string{"10.0.0.1", "fd00::1"}, Scheduler: true}
	written := infrav1.ControlPlaneState{InternalAddresses: []string{"10.0.0.2"}, Suspended: infrav1.SuspendedAsleep}
	for name, c := range map[string]struct {
		kind         string
		status, want infrav1.ControlPlaneState
		wantErr      OmegaMatcher
	}{
		"adopted from a kubeconfig":   {want: annotated, wantErr: Succeed()},
		"run by another provider":     {kind: "OtherControlPlane", want: annotated, wantErr: Succeed()},
		"run by the manager":          {kind: controlplanev1.NestedControlPlaneKind, status: written, want: written, wantErr: Succeed()},
		"the manager has yet to tell": {kind: controlplanev1.NestedControlPlaneKind, wantErr: MatchError(ContainSubstring("status.controlPlane"))},
	} {
		t.Run(name, func(t *testing.T) {
			g, nc, cluster := NewWithT(t), &infrav1.NestedCluster{}, &clusterv1.Cluster{}
			nc.Status.ControlPlane, cluster.Spec.ControlPlaneRef.Kind = c.status, c.kind
			state, err := controlPlaneState(nc, cluster, secret)
			g.Expect(err).To(c.wantErr)
			g.Expect(state).To(Equal(c.want))
		})
	}
}
