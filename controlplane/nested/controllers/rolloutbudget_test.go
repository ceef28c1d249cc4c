package controllers

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// asOfAnOlderProvider leaves a control plane as another build would have: with pods of a template that is not ours.
func (f *fixture) asOfAnOlderProvider() {
	pause := func(paused string) { f.patch(get[clusterv1.Cluster](f, f.Cluster), `{"spec":{"paused":`+paused+`}}`) }
	pause("true")
	f.Eventually(func() bool {
		return conditions.IsTrue(f.controlPlane(), clusterv1.PausedCondition) && conditions.IsTrue(get[v1alpha1.NestedAPIServer](f, "demo-apiserver"), clusterv1.PausedCondition)
	}).Should(BeTrue())
	f.patch(get[v1alpha1.NestedAPIServer](f, "demo-apiserver"), `{"spec":{"providerBuild":"older"}}`)
	f.patch(f.set(names.APIServer), `{"spec":{"template":{"metadata":{"annotations":{"`+keys.Hash+`":"older"}}}}}`)
	f.runPods(f.set(names.APIServer))
	cp := f.controlPlane()
	cp.Status.Provider.Build = "older"
	f.Expect(f.c.Status().Update(f.ctx, cp)).To(Succeed())
	pause("false")
}

// It is not parallel, as the rollout budget is the whole suite's.
func TestANewProviderRollsAFewControlPlanesAtATime(t *testing.T) {
	var fleet []*fixture
	for range base.MaxRolling + 2 {
		f := newSerialFixture(t)
		f.create()
		f.settle()
		fleet = append(fleet, f)
	}
	for _, f := range fleet {
		f.asOfAnOlderProvider()
	}
	g := fleet[0]
	waiting := func() []*fixture {
		return slices.DeleteFunc(slices.Clone(fleet), func(f *fixture) bool { return f.templateHash(names.APIServer) != "older" })
	}
	g.Eventually(waiting).Should(HaveLen(2))
	held := waiting()
	for _, f := range held {
		f.quiet()
		f.Expect(f.conditions()).To(And(haveProblem(clusterv1.RollingOutCondition, v1alpha1.WaitingForTurnReason, ""), haveCondition(v1alpha1.ReadyCondition, metav1.ConditionTrue)))
	}
	g.Expect(waiting()).To(HaveLen(2))

	held[0].change("{audit: {}}")
	g.Eventually(waiting).Should(Equal(held[1:]), "what a user asks for does not wait")
	fleet[slices.IndexFunc(fleet, func(f *fixture) bool { return !slices.Contains(held, f) })].settle()
	g.Eventually(waiting).Should(BeEmpty())
}
