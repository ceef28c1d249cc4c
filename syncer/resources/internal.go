package resources

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
)

// InternalService finds the Service of the tenant's API server by its address, so that it may be any provider's.
func InternalService(ctx context.Context, s *engine.Session, live client.Reader) (*corev1.Service, error) {
	var found corev1.ServiceList
	// Its own namespace is the cheaper to search.
	for _, namespace := range []string{s.Source.Namespace, metav1.NamespaceAll} {
		if err := live.List(ctx, &found, client.InNamespace(namespace), client.MatchingFields{"spec.clusterIP": s.APIAddresses[0]}); err != nil {
			return nil, err
		} else if len(found.Items) > 0 {
			return &found.Items[0], nil
		}
	}
	return nil, fmt.Errorf("%w for a Service with the API server's address, %s", engine.ErrWait, s.APIAddresses[0])
}
