package ec2

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"time"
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

// Sign returns a document's signature in base64.
func (id Identity) Sign(document []byte) ([]byte, error) {
	pair, err := tls.X509KeyPair([]byte(id.Certificate), []byte(id.Key))
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(document)
	signature, err := pair.PrivateKey.(crypto.Signer).Sign(rand.Reader, digest[:], crypto.SHA256)
	return base64.StdEncoding.AppendEncode(nil, signature), err
}
