package engine

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestADeclaredCacheHasSyncedWithItsSession(t *testing.T) {
	g, e := newEngine(t, Controller{Reads: []CacheRef{testPods.TenantCache()}})
	session := syncedSession(t, e, acme, 2)
	g.Expect(session.Tenant.caches.get(testPods.GroupVersionResource).HasSynced()).To(BeTrue())
}

func TestACacheThatNoControllerDeclaresIsNeverReadEmpty(t *testing.T) {
	g, e := newEngine(t)
	session := syncedSession(t, e, acme, 2)
	g.Expect(session.Tenant.caches.get(testPods.GroupVersionResource)).To(BeNil())
	g.Expect(testPods.In(session.Tenant).List("")).To(HaveLen(2))
}
