package pki

import (
	"crypto/x509"
	"slices"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	certutil "k8s.io/client-go/util/cert"
)

// verifyChain checks a chain as a TLS peer with those authorities would.
func verifyChain(g *WithT, chain, authorities []byte) error {
	certs, err := certutil.ParseCertsPEM(chain)
	g.Expect(err).NotTo(HaveOccurred())
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM(authorities)
	options.Intermediates.AppendCertsFromPEM(chain)
	_, err = certs[0].Verify(options)
	return err
}

func TestEachPhaseOfARotationTrustsItsNeighbours(t *testing.T) {
	g, made := NewWithT(t), 0
	generate := func() (Pair, error) { made++; return NewAuthority("ca-"+strconv.Itoa(made), time.Now()) }
	serving := func(r Root) []byte {
		ca, err := LoadAuthority(FromData(r), time.Now())
		g.Expect(err).NotTo(HaveOccurred())
		pair, err := ca.Ensure(Pair{}, Leaf{Name: "server", Hosts: []string{"localhost"}}, time.Now())
		g.Expect(err).NotTo(HaveOccurred())
		return slices.Concat(pair.Cert, r[BridgeFile])
	}
	first, err := generate()
	g.Expect(err).NotTo(HaveOccurred())
	root := Root(first.Data())
	for range maxBridges {
		trusting, err := root.Trust(generate)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(trusting.Trust(generate)).To(Equal(trusting))
		g.Expect(trusting.DropOthers()).To(Equal(root), "a rotation can be called off")
		switched, err := trusting.Switch()
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(switched.Switch()).To(Equal(switched))
		g.Expect(switched.Trust(generate)).To(Equal(switched))
		settled := switched.DropOthers()

		for _, pair := range [][2]Root{{root, trusting}, {trusting, switched}, {switched, settled}} {
			g.Expect(verifyChain(g, FirstBlocks(serving(pair[0]), 1), FromData(pair[1]).Cert)).To(Succeed())
			g.Expect(verifyChain(g, FirstBlocks(serving(pair[1]), 1), FromData(pair[0]).Cert)).To(Succeed())
		}
		g.Expect(verifyChain(g, serving(root), FromData(settled).Cert)).NotTo(Succeed(), "the old CA is retired")
		g.Expect(verifyChain(g, serving(settled), first.Cert)).To(Succeed(), "a client that never reads the CA again")
		g.Expect(settled).To(HaveLen(3))
		root = settled
	}
}

func TestATokenKeyRotates(t *testing.T) {
	g := NewWithT(t)
	old, err := NewTokenKey()
	g.Expect(err).NotTo(HaveOccurred())
	trusting, err := Root(old.Data()).Trust(NewTokenKey)
	g.Expect(err).NotTo(HaveOccurred())
	switched, err := trusting.Switch()
	g.Expect(err).NotTo(HaveOccurred())
	current, settled := FromData(switched), FromData(switched.DropOthers())
	g.Expect(CheckTokenKey(Pair{Cert: FromData(trusting).Cert, Key: current.Key})).To(Succeed())
	g.Expect(CheckTokenKey(Pair{Cert: current.Cert, Key: old.Key})).To(Succeed())
	g.Expect(CheckTokenKey(settled)).To(Succeed())
	g.Expect(CheckTokenKey(Pair{Cert: settled.Cert, Key: old.Key})).NotTo(Succeed())
}
