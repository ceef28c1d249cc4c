package vnagent_test

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func TestATenantsStreamsAreBounded(t *testing.T) {
	g := NewWithT(t)
	profile := &v1alpha1.TenantProfile{ObjectMeta: metav1.ObjectMeta{Name: fresh()}, Spec: v1alpha1.TenantProfileSpec{Limits: v1alpha1.Limits{Streams: 1}}}
	g.Expect(super.Create(t.Context(), profile)).To(Succeed())
	greedy := newTenant(g, "default", fresh(), fresh())
	greedy.object.Spec.Profile = profile.Name
	g.Expect(super.Update(t.Context(), greedy.object)).To(Succeed())
	greedy.addPod(g, "web", secondNode)
	greedy.awaitHealth(g, http.StatusOK)

	followed := greedy.open(g, http.MethodGet, webLog+"?follow=true", nil)
	g.Eventually(func() answer { return greedy.get(g, webLog) }).Should(And(HaveField("Code", http.StatusTooManyRequests), HaveField("Body", ContainSubstring("more than 1 at once"))))
	g.Expect(alpha.get(g, webLog).Code).To(Equal(http.StatusOK))
	g.Expect(followed.Body.Close()).To(Succeed())
	g.Eventually(kubelet.hungUp).Should(Receive())
	g.Eventually(func() int { return greedy.get(g, webLog).Code }).Should(Equal(http.StatusOK))
}
