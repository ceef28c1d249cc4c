package resources

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// ClaimLoadBalancer reports whether an original's load balancer status is to be replaced by its copy's, and notes that
// on the original. It is while the super cluster serves the copy, and once more when that ends. Otherwise the status
// is left to the tenant, which may run a controller of its own.
func ClaimLoadBalancer(original *metav1.ObjectMeta, served bool) bool {
	if served {
		metav1.SetMetaDataAnnotation(original, keys.LoadBalancer, "super")
		return true
	}
	claimed := metav1.HasAnnotation(*original, keys.LoadBalancer)
	delete(original.Annotations, keys.LoadBalancer)
	return claimed
}
