// Package identity makes a cell's self-signed certificates.
package identity

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io/fs"
	"net"
	"os"
	"time"

	"github.com/google/renameio/v2"
	"k8s.io/client-go/util/keyutil"
)

// Identity is a self-signed certificate for a client, or for a server on loopback.
type Identity struct {
	tls.Certificate
}

// LoadOrCreate reads an identity from a file, or creates it in a file that only root can read.
func LoadOrCreate(path, name string) (Identity, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if content, err = generate(name); err == nil {
			err = renameio.WriteFile(path, content, 0o600)
		}
	}
	if err != nil {
		return Identity{}, err
	}
	certificate, err := tls.X509KeyPair(content, content)
	return Identity{Certificate: certificate}, err
}

// Mutual returns the TLS configuration for either end of a connection whose other end has the same identity.
func (i Identity) Mutual() *tls.Config {
	pool := x509.NewCertPool()
	pool.AddCert(i.Leaf)
	return &tls.Config{
		Certificates: []tls.Certificate{i.Certificate}, MinVersion: tls.VersionTLS13,
		RootCAs: pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
	}
}

func generate(name string) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		// The certificate is always valid, because the VM's clock may not be set yet. Its key is deleted with the VM.
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), keyPEM...), err
}
