package gateway

import (
	"context"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// token issues a ServiceAccount token that is bound to the pod, if the pod's spec asks for such a token.
func (c *Connection) token(ctx context.Context, body []byte) (runtime.Object, error) {
	request, err := decode[authenticationv1.TokenRequest](body)
	if err != nil {
		return nil, err
	}
	pod, err := c.livePod(ctx)
	if err != nil {
		return nil, err
	}
	for source := range podspec.Projections(&pod.Spec) {
		if source.ServiceAccountToken == nil {
			continue
		}
		spec := podspec.TokenRequest(pod, source.ServiceAccountToken)
		if slices.Equal(spec.Audiences, request.Spec.Audiences) && ptr.Equal(spec.ExpirationSeconds, request.Spec.ExpirationSeconds) {
			issued := &authenticationv1.TokenRequest{Spec: spec}
			account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}}
			err := c.gateway.Client.SubResource("token").Create(ctx, account, issued)
			issued.SetGroupVersionKind(authenticationv1.SchemeGroupVersion.WithKind("TokenRequest"))
			return issued, err
		}
	}
	return nil, forbidden("the pod's spec asks for no such token")
}
