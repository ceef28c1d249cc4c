package pki

import (
	"bytes"
	"crypto/x509"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func authority(g Gomega) *Authority {
	pair, err := NewAuthority("test", start)
	g.Expect(err).NotTo(HaveOccurred())
	a, err := LoadAuthority(pair, start)
	g.Expect(err).NotTo(HaveOccurred())
	return a
}

func verify(leaf Pair, ca []byte, host string, at time.Time) error {
	cert, _, err := parse(leaf)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	_, err = cert.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: at})
	return err
}

func TestEnsure(t *testing.T) {
	g := NewWithT(t)
	ca, other := authority(g), authority(g)
	hosts := []string{"a.example", "10.0.0.1", "fd00::1"}
	leaf := Leaf{Name: "server", Hosts: hosts}
	first, err := ca.Ensure(Pair{}, leaf, start)
	g.Expect(err).NotTo(HaveOccurred())

	for name, c := range map[string]struct {
		by                *Authority
		current           Pair
		leaf              Leaf
		months            int
		sameCert, sameKey bool
	}{
		"still good":        {ca, first, leaf, 5, true, true},
		"hosts reordered":   {ca, first, Leaf{Name: "server", Hosts: []string{"fd00::1", "a.example", "10.0.0.1", "a.example"}}, 0, true, true},
		"half its life":     {ca, first, leaf, 7, false, true},
		"expired":           {ca, first, leaf, 24, false, true},
		"one address more":  {ca, first, Leaf{Name: "server", Hosts: slices.Concat(hosts, []string{"10.0.0.2"})}, 0, false, true},
		"another group":     {ca, first, Leaf{Name: "server", Hosts: hosts, Groups: []string{"g"}}, 0, false, true},
		"another usage":     {ca, first, Leaf{Name: "server", Hosts: hosts, Client: true}, 0, false, true},
		"another authority": {other, first, leaf, 0, false, false},
		"damaged":           {ca, Pair{Cert: first.Cert, Key: ca.Key}, leaf, 0, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, now := NewWithT(t), start.AddDate(0, c.months, 0)
			got, err := c.by.Ensure(c.current, c.leaf, now)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(bytes.Equal(got.Cert, c.current.Cert)).To(Equal(c.sameCert))
			g.Expect(bytes.Equal(got.Key, c.current.Key)).To(Equal(c.sameKey))
			for _, host := range c.leaf.Hosts {
				g.Expect(verify(got, c.by.Cert, host, now)).To(Succeed())
			}
		})
	}
}

func TestRenewedAuthorityIsInterchangeable(t *testing.T) {
	g := NewWithT(t)
	old := authority(g)
	g.Expect(RenewAuthority(old.Pair, start.AddDate(4, 0, 0))).To(Equal(old.Pair))

	now := start.AddDate(6, 0, 0)
	pair, err := RenewAuthority(old.Pair, now)
	g.Expect(err).NotTo(HaveOccurred())
	renewed, err := LoadAuthority(pair, start.AddDate(15, 0, 0))
	g.Expect(err).NotTo(HaveOccurred())
	for signer, trusted := range map[*Authority]*Authority{old: renewed, renewed: old} {
		leaf, err := signer.Ensure(Pair{}, Leaf{Name: "server", Hosts: []string{"a"}}, now)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(verify(leaf, trusted.Cert, "a", now)).To(Succeed())
	}
}

func TestLoadAuthority(t *testing.T) {
	g := NewWithT(t)
	ca, other := authority(g), authority(g)
	leaf, err := ca.Ensure(Pair{}, Leaf{Name: "user", Client: true}, start)
	g.Expect(err).NotTo(HaveOccurred())
	for want, pair := range map[string]Pair{"not that of a CA": leaf, "does not match": {Cert: ca.Cert, Key: other.Key}, "PEM": {}} {
		g.Expect(LoadAuthority(pair, start)).Error().To(MatchError(ContainSubstring(want)))
	}
	g.Expect(LoadAuthority(ca.Pair, start.AddDate(11, 0, 0))).Error().To(MatchError(ContainSubstring("expired")))

	chain, err := LoadAuthority(Pair{Cert: slices.Concat(ca.Cert, other.Cert), Key: ca.Key}, start)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(chain.SigningCert()).To(Equal(ca.Cert))
}

func TestCheckTokenKey(t *testing.T) {
	g := NewWithT(t)
	key, err := NewTokenKey()
	g.Expect(err).NotTo(HaveOccurred())
	other := authority(g)
	g.Expect(CheckTokenKey(key)).To(Succeed())
	g.Expect(CheckTokenKey(Pair{Cert: slices.Concat(other.Cert, key.Cert), Key: key.Key})).To(Succeed())
	g.Expect(CheckTokenKey(Pair{Cert: other.Cert, Key: key.Key})).To(MatchError(ContainSubstring("no public key")))
}
