package vnagent_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

const webLog = "/containerLogs/shop/web/app"

func TestOnlyAPinnedKeyInAValidCertificateIsServed(t *testing.T) {
	g := NewWithT(t)
	for name, test := range map[string]struct {
		caller identity
		code   int
	}{
		"the pinned key":            {alpha.identity, http.StatusOK},
		"a renewed certificate":     {alpha.reissued(g, -time.Minute, time.Hour), http.StatusOK},
		"no certificate":            {identity{}, http.StatusUnauthorized},
		"the right name, wrong key": {newIdentity(g), http.StatusUnauthorized},
		"expired":                   {alpha.reissued(g, -2*time.Hour, -time.Hour), http.StatusUnauthorized},
		"not yet valid":             {alpha.reissued(g, time.Hour, 2*time.Hour), http.StatusUnauthorized},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			for _, path := range []string{webLog, "/healthz", "/pods", "/stats/summary"} {
				g.Expect(test.caller.get(g, path).Code).To(Equal(test.code), path)
			}
		})
	}
}

func TestEachTenantReachesItsOwnPodOfAName(t *testing.T) {
	g := NewWithT(t)
	for _, caller := range []*tenant{alpha, beta} {
		g.Expect(caller.get(g, webLog).Body).To(HavePrefix(caller.Namespace("shop") + "/web/app?"))
	}
	g.Expect(beta.get(g, "/containerLogs/shop/db/app")).To(Equal(answer{Code: 404, Body: `pod "db" does not exist in namespace "shop"`}))
	g.Expect(beta.get(g, "/containerLogs/"+alpha.Namespace("shop")+"/db/app").Code).To(Equal(http.StatusNotFound))
}

func TestRefusedPaths(t *testing.T) {
	for code, paths := range map[int][]string{
		http.StatusNotFound: {
			"/containerLogs/shop/dns/app", "/containerLogs/shop/unlabelled/app", "/containerLogs/shop/mislabelled/app",
			"/containerLogs/default/elsewhere/app", "/containerLogs/shop/web/" + mapping.HelperContainer,
			"/containerLogs/shop/web/other", "/containerLogs/shop/web/app&container=" + mapping.HelperContainer,
			"/exec/shop/web/" + mapping.HelperContainer, "/attach/shop/web/" + mapping.HelperContainer,
			"/exec/shop/dns/app", "/portForward/shop/dns",
			"/exec/shop/web/beta-web-uid/app", "/portForward/shop/web/beta-web-uid",
		},
		http.StatusBadRequest: {
			"/containerLogs/shop/../default/elsewhere/app", "/containerLogs/shop/%2e%2e/app", "/containerLogs//web/app",
			"/containerLogs/shop/web%2Fexec/app", "/containerLogs/shop/web%3Fx/app", "/containerLogs/shop/web%00/app",
			"/containerLogs/SHOP/web/app", "/pods/../logs/", "/pods?node=", "/metrics/cadvisor?node=node-1/../x",
			"/exec/shop/web/app", "/portForward/shop/web",
		},
		http.StatusForbidden: {
			"/", "/logs/", "/logs/syslog", "/configz", "/run/shop/web/app", "/debug/pprof/", "/checkpoint/shop/web/app",
			"/metrics", "/metrics/slis", "/runningpods/", "/stats/", "/containerLogs/shop/web", "/containerLogs/shop/web/app/more",
		},
	} {
		for _, path := range paths {
			t.Run(path, func(t *testing.T) {
				g := NewWithT(t)
				got := alpha.get(g, path)
				g.Expect(got.Code).To(Equal(code), got.Body)
				g.Expect(got.Body).NotTo(ContainSubstring(alpha.Namespace("shop")))
			})
		}
	}
	g := NewWithT(t)
	for _, path := range []string{"/run/shop/web/app", "/checkpoint/shop/web/app", webLog, "/pods"} {
		g.Expect(alpha.send(g, http.MethodPost, path, nil).Code).To(Equal(http.StatusForbidden), path)
	}
}

// fresh returns a name or an id that no tenant has.
func fresh() string { return rand.String(12) }

func TestAKeyCountsOnlyWhileItIsPinned(t *testing.T) {
	g := NewWithT(t)
	caller, next := newTenant(g, "default", fresh(), fresh()), newIdentity(g)
	caller.awaitHealth(g, http.StatusOK)
	caller.pin(g, next)
	next.awaitHealth(g, http.StatusOK)
	g.Expect(caller.get(g, "/healthz").Code).To(Equal(http.StatusUnauthorized))
	g.Expect(super.Delete(context.Background(), caller.object)).To(Succeed())
	next.awaitHealth(g, http.StatusUnauthorized)
}

// inOrder returns the tenant with the better claim first.
func inOrder(a, b *tenant) (first, second *tenant) {
	if a.object.Precedes(b.object) {
		return a, b
	}
	return b, a
}

func TestAKeyThatTwoClaimIsTheFirstOnes(t *testing.T) {
	g := NewWithT(t)
	first, second := inOrder(newTenant(g, "default", fresh(), fresh()), newTenant(g, "default", fresh(), fresh()))
	first.addPod(g, "web", secondNode)
	second.addPod(g, "web", secondNode)
	marker := newIdentity(g)
	second.pin(g, first.identity, marker)
	marker.awaitHealth(g, http.StatusOK)
	g.Expect(first.get(g, webLog).Body).To(HavePrefix(first.Namespace("shop") + "/"))
}

func TestAnIDThatTwoClaimIsTheFirstOnes(t *testing.T) {
	g := NewWithT(t)
	id := fresh()
	first, second := inOrder(newTenant(g, "default", fresh(), id), newTenant(g, "default", fresh(), id))
	// Watch events keep their order, so the agent knows of both once it knows of a third.
	newTenant(g, "default", fresh(), fresh()).awaitHealth(g, http.StatusOK)
	g.Expect(first.get(g, "/healthz").Code).To(Equal(http.StatusOK))
	g.Expect(second.get(g, "/healthz").Code).To(Equal(http.StatusUnauthorized))
	g.Expect(super.Delete(context.Background(), first.object)).To(Succeed())
	second.awaitHealth(g, http.StatusOK)
}

func TestATenantOutOfScopeOrWithoutAnIDIsNotServed(t *testing.T) {
	g := NewWithT(t)
	outside, unnamed := newTenant(g, "kube-public", fresh(), fresh()), newTenant(g, "default", fresh(), "")
	newTenant(g, "default", fresh(), fresh()).awaitHealth(g, http.StatusOK)
	g.Expect(outside.get(g, "/healthz").Code).To(Equal(http.StatusUnauthorized))
	g.Expect(unnamed.get(g, "/healthz").Code).To(Equal(http.StatusUnauthorized))
}

func TestANewServingCertificateIsTakenUp(t *testing.T) {
	g := NewWithT(t)
	serve(g, newIdentity(g))
	alpha.awaitHealth(g, http.StatusOK)
}
