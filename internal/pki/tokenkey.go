package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"

	"k8s.io/client-go/util/keyutil"
)

// NewTokenKey makes the key that signs ServiceAccount tokens; Cert holds its public half. It is RSA, the one algorithm
// that every OIDC verifier must know.
func NewTokenKey() (Pair, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return Pair{}, err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return Pair{}, err
	}
	private, err := keyutil.MarshalPrivateKeyToPEM(key)
	return Pair{Cert: pem.EncodeToMemory(&pem.Block{Type: keyutil.PublicKeyBlockType, Bytes: public}), Key: private}, err
}

// CheckTokenKey reports an error unless one of the public keys in Cert verifies what Key signs.
func CheckTokenKey(pair Pair) error {
	private, err := keyutil.ParsePrivateKeyPEM(pair.Key)
	if err != nil {
		return err
	}
	signer, ok := private.(crypto.Signer)
	if !ok {
		return errors.New("the private key cannot sign")
	}
	publics, err := keyutil.ParsePublicKeysPEM(pair.Cert)
	if err != nil {
		return err
	}
	for _, public := range publics {
		if key, ok := public.(interface{ Equal(crypto.PublicKey) bool }); ok && key.Equal(signer.Public()) {
			return nil
		}
	}
	return errors.New("no public key belongs to the private key")
}
