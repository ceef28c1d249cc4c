// Package pki makes and renews keys and certificates. It returns what is still good unchanged, so callers can tell by
// comparing bytes whether there is anything to write.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	leafTTL      = 365 * 24 * time.Hour
	authorityTTL = 10 * leafTTL
	// backdate lets a machine whose clock is behind accept a new certificate.
	backdate = time.Hour
	// mark is the organization of a CA that this provider generated and that signs no certificates for people. It is in
	// the certificate so that it goes wherever the key does, as into a backup.
	mark = "nested"
)

// Pair is a certificate or public key and its private key, both in PEM.
type Pair struct {
	Cert, Key []byte
}

// Authority is a CA that can sign.
type Authority struct {
	// Pair is what it was loaded from. Cert may hold further certificates to trust after the one that signs.
	Pair

	cert *x509.Certificate
	key  crypto.Signer
}

// NewAuthority makes a self-signed CA that lasts ten years.
func NewAuthority(commonName string, now time.Time) (Pair, error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return Pair{}, err
	}
	cert, err := selfSign(pkix.Name{CommonName: commonName, Organization: []string{mark}}, key, now)
	return Pair{Cert: cert, Key: keyPEM}, err
}

// HasUnmarked reports whether a bundle has a CA that a user brought or that the first release made. People may hold
// certificates that such a CA signed.
func HasUnmarked(bundle []byte) bool {
	certs, _ := certutil.ParseCertsPEM(bundle)
	return slices.ContainsFunc(certs, func(cert *x509.Certificate) bool { return !slices.Contains(cert.Subject.Organization, mark) })
}

// RenewAuthority extends a self-signed CA that has passed half its life. The key and the name stay, so the old and the
// new certificate each verify all that either signed.
func RenewAuthority(current Pair, now time.Time) (Pair, error) {
	cert, key, err := parse(current)
	if err != nil || !due(cert, now) {
		return current, err
	}
	renewed, err := selfSign(cert.Subject, key, now)
	return Pair{Cert: renewed, Key: current.Key}, err
}

// LoadAuthority checks that the pair is a CA that can sign now.
func LoadAuthority(pair Pair, now time.Time) (*Authority, error) {
	cert, key, err := parse(pair)
	switch {
	case err != nil:
		return nil, err
	case !cert.IsCA || (cert.KeyUsage != 0 && cert.KeyUsage&x509.KeyUsageCertSign == 0):
		return nil, errors.New("the certificate is not that of a CA")
	case now.After(cert.NotAfter):
		return nil, fmt.Errorf("the certificate expired at %s", cert.NotAfter.Format(time.RFC3339))
	}
	return &Authority{Pair: pair, cert: cert, key: key}, nil
}

// SigningCert returns the one certificate that belongs to the key, in PEM.
func (a *Authority) SigningCert() []byte {
	return encodeCert(a.cert.Raw)
}

func selfSign(subject pkix.Name, key crypto.Signer, now time.Time) ([]byte, error) {
	template := &x509.Certificate{
		Subject:               subject,
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(authorityTTL),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return encodeCert(der), nil
}

// due reports whether half of the certificate's life is over.
func due(cert *x509.Certificate, now time.Time) bool {
	return now.After(cert.NotBefore.Add(cert.NotAfter.Sub(cert.NotBefore) / 2))
}

// parse returns the first certificate and its key. It fails if they do not belong together.
func parse(pair Pair) (*x509.Certificate, crypto.Signer, error) {
	parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return nil, nil, err
	}
	key, ok := parsed.PrivateKey.(crypto.Signer)
	if !ok {
		return nil, nil, errors.New("the private key cannot sign")
	}
	return parsed.Leaf, key, nil
}

func newKey() (crypto.Signer, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return key, keyPEM, err
}

func encodeCert(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})
}

// NotAfter returns when the CA expires.
func (a *Authority) NotAfter() time.Time { return a.cert.NotAfter }
