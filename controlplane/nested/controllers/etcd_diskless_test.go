package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	policyv1 "k8s.io/api/policy/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func TestAMemberWithNoDiskAndNoPriorityHasABudget(t *testing.T) {
	f := newFixture(t)
	f.create(func(_ *clusterv1.Cluster, cp *v1alpha1.NestedControlPlane) { cp.Spec.Etcd.Storage.Ephemeral = true })
	f.settle()
	const name = "demo-etcd-diskless"
	released := f.set(names.Etcd)
	released.Spec.Template.Spec.PriorityClassName = ""
	f.startPod(released, 0, ready)
	f.Expect(get[policyv1.PodDisruptionBudget](f, name).Spec).To(And(
		HaveField("MaxUnavailable.IntVal", BeZero()), HaveField("Selector", released.Spec.Selector)))
	f.quiet()

	f.startPod(f.set(names.Etcd), 0, ready)
	f.Eventually(f.absent).WithArguments(name, &policyv1.PodDisruptionBudget{}).Should(BeTrue())
}
