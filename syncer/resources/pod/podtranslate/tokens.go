package podtranslate

import (
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// TokenSecret names the Secret that holds a pod's tokens. By UID, a kubelet's cache cannot serve a predecessor's.
func TokenSecret(pod types.UID) string { return mapping.Own("token-" + string(pod)) }

// Tokens returns the requests for the pod's projected tokens, by their keys in its TokenSecret.
func Tokens(pod *corev1.Pod) map[string]authenticationv1.TokenRequestSpec {
	requests := map[string]authenticationv1.TokenRequestSpec{}
	for source := range podspec.Projections(&pod.Spec) {
		if token := source.ServiceAccountToken; token != nil {
			requests[tokenKey(token)] = podspec.TokenRequest(pod, token)
		}
	}
	return requests
}

// projectTokens replaces each token that the super cluster would issue with one from the pod's TokenSecret.
func projectTokens(pod types.UID, spec *corev1.PodSpec) {
	for source := range podspec.Projections(spec) {
		if token := source.ServiceAccountToken; token != nil {
			*source = corev1.VolumeProjection{Secret: &corev1.SecretProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: TokenSecret(pod)},
				Items:                []corev1.KeyToPath{{Key: tokenKey(token), Path: token.Path, User: token.User}},
			}}
		}
	}
}

// tokenKey is stored in running pods' specs, so it depends on nothing that a new release might encode differently.
func tokenKey(token *corev1.ServiceAccountTokenProjection) string {
	return mapping.Digest(fmt.Sprintf("%d/%s", ptr.Deref(token.ExpirationSeconds, 0), token.Audience))
}
