package pki

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"slices"
	"time"
)

// Leaf describes a certificate. It is a server's if it has hosts.
type Leaf struct {
	// Name is the common name, which Kubernetes reads as the user.
	Name string
	// Groups are the organizations, which Kubernetes reads as the user's groups.
	Groups []string
	// Hosts are the DNS names and IP addresses that the certificate serves.
	Hosts []string
	// Client allows the certificate to authenticate a client.
	Client bool
}

// Ensure returns current if this authority signed it, it says what the leaf says and less than half of its year is
// over. Otherwise it issues a certificate. The key is kept unless the authority is a different one, so a pin of it
// outlives renewal.
func (a *Authority) Ensure(current Pair, leaf Leaf, now time.Time) (Pair, error) {
	want := leaf.template(now)
	cert, key, err := parse(current)
	keyPEM := current.Key
	if err != nil || !a.signed(cert) {
		if key, keyPEM, err = newKey(); err != nil {
			return Pair{}, err
		}
	} else if sameClaims(cert, want) && !due(cert, now) {
		return current, nil
	}
	der, err := x509.CreateCertificate(rand.Reader, want, a.cert, key.Public(), a.key)
	if err != nil {
		return Pair{}, fmt.Errorf("issuing a certificate for %s: %w", leaf.Name, err)
	}
	return Pair{Cert: encodeCert(der), Key: keyPEM}, nil
}

func (a *Authority) signed(cert *x509.Certificate) bool {
	return slices.Equal(cert.RawIssuer, a.cert.RawSubject) && cert.CheckSignatureFrom(a.cert) == nil
}

func (l Leaf) template(now time.Time) *x509.Certificate {
	cert := &x509.Certificate{
		Subject:               pkix.Name{CommonName: l.Name, Organization: l.Groups},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(leafTTL),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
	}
	if len(l.Hosts) > 0 {
		cert.ExtKeyUsage = append(cert.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if l.Client {
		cert.ExtKeyUsage = append(cert.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	for _, host := range sorted(l.Hosts) {
		if ip := net.ParseIP(host); ip != nil {
			cert.IPAddresses = append(cert.IPAddresses, ip)
		} else {
			cert.DNSNames = append(cert.DNSNames, host)
		}
	}
	return cert
}

func sameClaims(a, b *x509.Certificate) bool {
	return a.Subject.CommonName == b.Subject.CommonName &&
		slices.Equal(sorted(a.Subject.Organization), sorted(b.Subject.Organization)) &&
		slices.Equal(a.ExtKeyUsage, b.ExtKeyUsage) &&
		slices.Equal(a.DNSNames, b.DNSNames) &&
		slices.EqualFunc(a.IPAddresses, b.IPAddresses, net.IP.Equal)
}

func sorted(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
