package pki

import corev1 "k8s.io/api/core/v1"

// FromData reads the pair that a Secret holds as tls.crt and tls.key.
func FromData(data map[string][]byte) Pair {
	return Pair{Cert: data[corev1.TLSCertKey], Key: data[corev1.TLSPrivateKeyKey]}
}

// Data returns the pair as a Secret's tls.crt and tls.key.
func (p Pair) Data() map[string][]byte {
	return map[string][]byte{corev1.TLSCertKey: p.Cert, corev1.TLSPrivateKeyKey: p.Key}
}
