package issuer

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"k8s.io/client-go/util/keyutil"
)

// The paths are the same as on an API server.
const (
	discoveryPath = ".well-known/openid-configuration"
	keySetPath    = "openid/v1/jwks"
)

type discoveryDocument struct {
	Issuer        string   `json:"issuer"`
	KeySetURI     string   `json:"jwks_uri"`
	ResponseTypes []string `json:"response_types_supported"`
	SubjectTypes  []string `json:"subject_types_supported"`
	Algorithms    []string `json:"id_token_signing_alg_values_supported"`
}

// File is one public file.
type File struct {
	// Path is relative to the issuer's URL.
	Path    string
	Content []byte
}

// buildFiles returns what an API server with that issuer and those keys serves. For a private key it publishes only the public half.
func buildFiles(issuer string, keysPEM []byte) ([]File, error) {
	keys, err := keyutil.ParsePublicKeysPEM(keysPEM)
	if err != nil {
		return nil, err
	}
	var set jose.JSONWebKeySet
	var algorithms []string
	for _, key := range keys {
		der, err := x509.MarshalPKIXPublicKey(key)
		if err != nil {
			return nil, err
		}
		// This is the id that Kubernetes puts in a token's header.
		id := sha256.Sum256(der)
		algorithm := string(algorithmOf(key))
		set.Keys = append(set.Keys, jose.JSONWebKey{Key: key, KeyID: base64.RawURLEncoding.EncodeToString(id[:]), Algorithm: algorithm, Use: "sig"})
		algorithms = append(algorithms, algorithm)
	}
	slices.Sort(algorithms)
	keySet, keySetErr := json.Marshal(set)
	discovery, err := json.Marshal(discoveryDocument{
		Issuer: issuer, KeySetURI: strings.TrimSuffix(issuer, "/") + "/" + keySetPath,
		ResponseTypes: []string{"id_token"}, SubjectTypes: []string{"public"}, Algorithms: slices.Compact(algorithms),
	})
	return []File{{keySetPath, keySet}, {discoveryPath, discovery}}, errors.Join(keySetErr, err)
}

func algorithmOf(key crypto.PublicKey) jose.SignatureAlgorithm {
	if curve, ok := key.(*ecdsa.PublicKey); ok {
		return map[int]jose.SignatureAlgorithm{256: jose.ES256, 384: jose.ES384, 521: jose.ES512}[curve.Params().BitSize]
	}
	return jose.RS256
}
