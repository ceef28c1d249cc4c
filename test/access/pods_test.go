package access

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/runas"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

func TestTheProgramsChangeOnlyTheirPods(t *testing.T) {
	u := newUser(t)
	ofTenant := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "tenant-", Labels: map[string]string{keys.Tenant: "id"}}}
	u.Expect(provider.Admin.Create(u.ctx, ofTenant)).To(Succeed())
	const notCells, notTenants = "the cell node may change only", "the syncer may write only"
	for _, c := range []struct{ program, namespace, node, account, denial string }{
		{"cell-node", u.namespace, "worker", "", notCells},
		{"cell-node", u.namespace, "worker", "nested-cell-node", notCells},
		{"cell-node", u.namespace, names.CellNode, "", ""},
		{"cell-node", ofTenant.Name, "worker", "", notCells},
		{"cell-node", ofTenant.Name, names.CellNode, "", ""},
		{"cell-node", installed.Namespace, "worker", "nested-cell-node", ""},
		{"cell-node", installed.Namespace, "worker", "nested-manager", notCells},
		{"syncer", u.namespace, "worker", "", notTenants},
		{"syncer", u.namespace, names.CellNode, "", notTenants},
		{"syncer", ofTenant.Name, "worker", "", ""},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, GenerateName: "pod-"}, Spec: corev1.PodSpec{
			NodeName: c.node, ServiceAccountName: c.account, SecurityContext: runas.For(ofTenant),
			Containers: []corev1.Container{{Name: "a", Image: "a", SecurityContext: runas.Container()}},
		}}
		unstored := pod.DeepCopy()
		u.Expect(provider.Admin.Create(u.ctx, pod)).To(Succeed())
		outcome, api := Succeed(), u.as("system:serviceaccount:"+installed.Namespace+":nested-"+c.program).api
		if c.denial != "" {
			outcome = MatchError(ContainSubstring(c.denial))
		}
		patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"a": "b"}}}`))
		u.Expect(api.Patch(u.ctx, pod, patch, client.DryRunAll)).To(outcome, "%v", c)
		u.Expect(api.Status().Patch(u.ctx, pod, patch, client.DryRunAll)).To(outcome, "%v", c)
		u.Expect(api.Delete(u.ctx, pod, client.DryRunAll)).To(outcome, "%v", c)
		if c.program == "syncer" {
			u.Expect(api.Create(u.ctx, unstored, client.DryRunAll)).To(outcome, "%v", c)
		}
	}
}

// Each policy that matches a pod has the API server convert it once more.
func TestAPodIsWrittenUnderOnePolicy(t *testing.T) {
	g := NewWithT(t)
	var policies admissionv1.ValidatingAdmissionPolicyList
	g.Expect(provider.Admin.List(t.Context(), &policies)).To(Succeed())
	writesPods := func(rule admissionv1.NamedRuleWithOperations) bool {
		return !slices.Equal(rule.Operations, []admissionv1.OperationType{admissionv1.Connect}) &&
			slices.ContainsFunc(rule.Resources, func(resource string) bool { return strings.Split(resource, "/")[0] == "pods" })
	}
	for _, namespace := range []labels.Set{{}, {keys.Tenant: "id"}} {
		var matching []string
		for _, policy := range policies.Items {
			selector, err := metav1.LabelSelectorAsSelector(policy.Spec.MatchConstraints.NamespaceSelector)
			g.Expect(err).NotTo(HaveOccurred())
			if selector.Matches(namespace) && slices.ContainsFunc(policy.Spec.MatchConstraints.ResourceRules, writesPods) {
				matching = append(matching, policy.Name)
			}
		}
		g.Expect(matching).To(HaveLen(1))
	}
}
