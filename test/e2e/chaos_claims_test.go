//go:build e2e

package e2e

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// requeueAfter is how long the tenant's controller manager has to release an unused claim by itself.
const requeueAfter = 90 * time.Second

// requeueUnusedClaims stands in for the controller manager's resync, which is hours away. Kubernetes' claim protection can find
// a pod in a live list that its informer then misses altogether, while an API server restarts. It then never looks at
// the claim again, in any cluster. An annotation makes it look, and the claim must still go. Each case is logged.
func (v *chaosTenant) requeueUnusedClaims(t *testing.T) {
	const requeued = "example.com/requeued"
	inTenant, err := contentsOf(t.Context(), v)
	if err != nil {
		return // The invariants report it.
	}
	for _, claim := range inTenant.claims.Items {
		onlyProtected := claim.DeletionTimestamp != nil && slices.Equal(claim.Finalizers, []string{"kubernetes.io/pvc-protection"})
		if onlyProtected && !mounts(inTenant.pods.Items, &claim) && !metav1.HasAnnotation(claim.ObjectMeta, requeued) {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, requeued, "true")
			t.Logf("requeued %s, which no pod uses: %v", describe(&claim), v.Update(t.Context(), &claim))
		}
	}
}
