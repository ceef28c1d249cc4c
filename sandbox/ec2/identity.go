package ec2

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"time"

	"github.com/smallstep/pkcs7"
)

// Identity is the pair that signs instance identity documents, in PEM.
type Identity struct {
	// Certificate is what a CellClass has as spec.aws.identityCertificate.
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// NewIdentity makes a pair.
func NewIdentity() (Identity, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return Identity{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"Local cloud"}},
		NotBefore: time.Now().AddDate(0, 0, -1),
		NotAfter:  time.Now().AddDate(100, 0, 0),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return Identity{}, err
	}
	return Identity{
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	}, nil
}

// Sign returns what the metadata service serves as rsa2048: PKCS #7 that holds the document, in PEM without its
// first and last lines.
func (id Identity) Sign(document []byte) ([]byte, error) {
	pair, err := tls.X509KeyPair([]byte(id.Certificate), []byte(id.Key))
	if err != nil {
		return nil, err
	}
	signed, err := pkcs7.NewSignedData(document)
	if err != nil {
		return nil, err
	}
	signed.SetDigestAlgorithm(pkcs7.OIDDigestAlgorithmSHA256)
	if err := signed.AddSigner(pair.Leaf, pair.PrivateKey, pkcs7.SignerInfoConfig{}); err != nil {
		return nil, err
	}
	der, err := signed.Finish()
	if err != nil {
		return nil, err
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "PKCS7", Bytes: der})
	return text[len("-----BEGIN PKCS7-----\n") : len(text)-len("\n-----END PKCS7-----\n")], nil
}
