package aws_test

import (
	"bytes"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

// in trusts the certificate that is built in for a region.
func (a account) in(region string) account {
	return a.with(func(s *cloud.Settings) { s.Class.Spec.AWS.Region, s.Class.Spec.AWS.IdentityCertificate = region, "" })
}

func TestIdentifyAcceptsWhatAWSSigned(t *testing.T) {
	a, _ := onFake(t, ec2.Options{})
	proof, err := os.ReadFile("testdata/us-west-2.rsa2048")
	a.Expect(err).NotTo(HaveOccurred())
	oregon := a.in("us-west-2")
	a.Expect(oregon.Identify(proof)).To(Equal("i-078517ca8a70a1dde"))
	a.Expect(a.in("us-west-1").Identify(proof)).Error().To(MatchError(ContainSubstring("not signed")))
	overridden := a.with(func(s *cloud.Settings) { s.Class.Spec.AWS.Region = "us-west-2" })
	a.Expect(overridden.Identify(proof)).Error().To(MatchError(ContainSubstring("not signed")))

	ber, err := base64.StdEncoding.AppendDecode(nil, proof)
	a.Expect(err).NotTo(HaveOccurred())
	identify := func(ber []byte) (string, error) { return oregon.Identify(base64.StdEncoding.AppendEncode(nil, ber)) }
	a.Expect(identify(bytes.Replace(ber, []byte("i-078"), []byte("i-079"), 1))).Error().To(MatchError(ContainSubstring("not signed")))
	for n := range ber {
		a.Expect(identify(ber[:n])).Error().To(HaveOccurred(), "cut at %d", n)
		for _, mask := range []byte{0x01, 0x20, 0x80, 0xff} {
			damaged := bytes.Clone(ber)
			damaged[n] ^= mask
			// Some bytes of the envelope are not signed.
			id, _ := identify(damaged)
			a.Expect(id).To(BeElementOf("", "i-078517ca8a70a1dde"), "byte %d", n)
		}
	}
}

func TestIdentifyRejects(t *testing.T) {
	a, _ := onFake(t, ec2.Options{})
	stranger, err := ec2.NewIdentity()
	a.Expect(err).NotTo(HaveOccurred())
	sign := func(pair ec2.Identity, document string) []byte {
		proof, err := pair.Sign([]byte(document))
		a.Expect(err).NotTo(HaveOccurred())
		return proof
	}
	const document = `{"instanceId": "i-1", "region": "us-east-1"}`
	a.Expect(a.Identify(sign(identity(), document))).To(Equal("i-1"))
	for _, c := range []struct {
		proof []byte
		want  string
	}{
		{sign(stranger, document), "not signed"},
		{sign(identity(), `{"instanceId": "i-1", "region": "eu-west-1"}`), "no instance in us-east-1"},
		{sign(identity(), `{"region": "us-east-1"}`), "no instance"},
		{[]byte(document), "base64"},
		{nil, "PKCS #7"},
		{bytes.Repeat([]byte("MIAw"), 5000), "too long"},
	} {
		a.Expect(a.Identify(c.proof)).Error().To(MatchError(ContainSubstring(c.want)))
	}
}

func TestPublishedCertificatesAreIntact(t *testing.T) {
	a, _ := onFake(t, ec2.Options{})
	files, err := filepath.Glob("certificates/*.pem")
	a.Expect(files, err).NotTo(BeEmpty())
	for _, file := range files {
		certificates, err := cert.CertsFromFile(file)
		a.Expect(certificates, err).To(HaveLen(1), file)
		c := certificates[0]
		a.Expect(c.CheckSignature(c.SignatureAlgorithm, c.RawTBSCertificate, c.Signature)).To(Succeed(), file)
		a.in(strings.TrimSuffix(filepath.Base(file), ".pem"))
	}
}
