package policy

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func TestKeysThatGoDown(t *testing.T) {
	g, profiles := NewWithT(t), infrav1.ShippedProfiles()
	hardened, trusted := For(&profiles[0]), For(&profiles[1])
	all := map[string]string{"app": "", "istio.io/rev": "", keys.Tenant: "", "argocd.argoproj.io/tracking-id": "", "kustomize.toolkit.fluxcd.io/name": ""}
	g.Expect(hardened.Labels(all)).To(Equal(map[string]string{"app": ""}))
	g.Expect(hardened.Annotations(all)).To(BeEmpty())
	g.Expect(trusted.Labels(all)).To(Equal(map[string]string{"app": "", "istio.io/rev": ""}))
	g.Expect(trusted.Annotations(all)).To(Equal(trusted.Labels(all)))
	for key := range all {
		for _, selector := range []*metav1.LabelSelector{
			{MatchLabels: map[string]string{key: ""}}, {MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key}}},
		} {
			g.Expect(hardened.CheckSelector("field", selector) == nil).To(Equal(key == "app"), key)
		}
	}
}
