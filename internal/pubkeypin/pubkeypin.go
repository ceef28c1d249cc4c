// Package pubkeypin names a certificate by its public key, which outlives renewal and which no CA can forge.
package pubkeypin

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
)

// Of returns the SHA-256 of the certificate's SubjectPublicKeyInfo, in hex.
func Of(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.RawSubjectPublicKeyInfo)
	return hex.EncodeToString(sum[:])
}
