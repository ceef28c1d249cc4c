package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// What a root's Secret holds beside tls.crt and tls.key. The first certificate in tls.crt always signs, and all in it
// are trusted.
const (
	nextCertFile     = "next.crt"
	nextKeyFile      = "next.key"
	previousCertFile = "previous.crt"
	// BridgeFile holds the CA cross-signed by its predecessor, and so on back. A server that presents this chain is
	// still trusted by a client that read an earlier CA when it started, as client-go does.
	BridgeFile = "bridge.crt"

	maxBridges = 5
)

// Root is the content of the Secret of a CA or a token key. Each step of its rotation can be repeated to no effect.
type Root map[string][]byte

// Trust adds a successor to what is trusted.
func (r Root) Trust(generate func() (Pair, error)) (Root, error) {
	if r[nextKeyFile] != nil || r[previousCertFile] != nil {
		return r, nil
	}
	successor, err := generate()
	if err != nil {
		return nil, err
	}
	next := maps.Clone(r)
	next[nextCertFile], next[nextKeyFile] = successor.Cert, successor.Key
	next[corev1.TLSCertKey] = slices.Concat(r[corev1.TLSCertKey], successor.Cert)
	return next, nil
}

// Switch makes the successor the signer. Its predecessor stays trusted.
func (r Root) Switch() (Root, error) {
	if r[nextKeyFile] == nil {
		return r, nil
	}
	next, successor := r.DropOthers(), Pair{Cert: r[nextCertFile], Key: r[nextKeyFile]}
	if old, key, err := parse(FromData(r)); err == nil { // A token key has no certificate.
		cert, _, err := parse(successor)
		if err != nil {
			return nil, err
		}
		// The identifier would be the successor's own, and the serial number is drawn anew.
		cert.AuthorityKeyId, cert.SerialNumber, cert.SignatureAlgorithm = nil, nil, x509.UnknownSignatureAlgorithm
		der, err := x509.CreateCertificate(rand.Reader, cert, old, cert.PublicKey, key)
		if err != nil {
			return nil, err
		}
		next[BridgeFile] = FirstBlocks(slices.Concat(encodeCert(der), r[BridgeFile]), maxBridges)
	}
	next[previousCertFile] = next[corev1.TLSCertKey]
	next[corev1.TLSCertKey], next[corev1.TLSPrivateKeyKey] = slices.Concat(successor.Cert, next[previousCertFile]), successor.Key
	return next, nil
}

// DropOthers stops trusting every certificate or key but the one that signs.
func (r Root) DropOthers() Root {
	next := maps.Clone(r)
	for _, file := range []string{nextCertFile, previousCertFile} {
		next[corev1.TLSCertKey] = bytes.TrimSuffix(next[corev1.TLSCertKey], r[file])
		delete(next, file)
	}
	delete(next, nextKeyFile)
	return next
}

// FirstBlocks returns up to n blocks of a PEM text.
func FirstBlocks(text []byte, n int) []byte {
	var first []byte
	for block, rest := pem.Decode(text); block != nil && n > 0; block, rest = pem.Decode(rest) {
		first, n = append(first, pem.EncodeToMemory(block)...), n-1
	}
	return first
}
