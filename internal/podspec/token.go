package podspec

import (
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
)

// TokenRequest returns what a kubelet would ask for one of the pod's projected tokens.
func TokenRequest(pod *corev1.Pod, token *corev1.ServiceAccountTokenProjection) authenticationv1.TokenRequestSpec {
	request := authenticationv1.TokenRequestSpec{
		ExpirationSeconds: token.ExpirationSeconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}
	if token.Audience != "" {
		request.Audiences = []string{token.Audience}
	}
	return request
}
