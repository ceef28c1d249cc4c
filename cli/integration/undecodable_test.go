package integration_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

func TestListSurvivesAnObjectThatDoesNotDecode(t *testing.T) {
	u := newUser(t)
	u.succeeds("create", "bad")
	u.succeeds("create", "good")
	bad := &controlplanev1.NestedControlPlane{ObjectMeta: u.meta("bad")}
	u.Expect(installed.StoreUndecodable(t.Context(), super, client.ObjectKeyFromObject(bad))).To(Succeed())

	out, errOut := u.succeeds("list")
	u.Expect(out).To(MatchRegexp(`\nbad .*v1.34.3.*\ngood `))
	u.Expect(errOut).To(MatchRegexp(`^Warning: NestedControlPlane \S+/bad does not decode.*spec.rollout.after`))
	u.Expect(u.fails("sleep", "bad")).To(ContainSubstring("spec.rollout.after"))
	u.Expect(super.Create(u.ctx, &corev1.Secret{ObjectMeta: u.meta("bad-kubeconfig")})).To(Succeed())
	u.Expect(u.fails("kubeconfig", "bad")).To(ContainSubstring("holds no kubeconfig"), "it gets as far as the Secret")

	u.Expect(super.Patch(t.Context(), bad, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"rollout":null}}`)))).To(Succeed())
	u.succeeds("sleep", "bad")
}
