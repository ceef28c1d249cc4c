package pki

import (
	"crypto/tls"

	certutil "k8s.io/client-go/util/cert"
)

// Mutual returns the configuration of a client or server that presents the pair, and accepts only peers that one of the
// authorities vouches for.
func Mutual(own Pair, authorities []byte) (*tls.Config, error) {
	cert, err := tls.X509KeyPair(own.Cert, own.Key)
	if err != nil {
		return nil, err
	}
	pool, err := certutil.NewPoolFromBytes(authorities)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{cert},
		RootCAs: pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}
