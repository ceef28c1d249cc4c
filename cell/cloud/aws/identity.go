package aws

import (
	"crypto/x509"
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/smallstep/pkcs7"
	"k8s.io/client-go/util/cert"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// maxProof is several times the size of a real proof, and limits what an unauthenticated caller can send.
const maxProof = 16 << 10

//go:embed certificates/*.pem
var published embed.FS

// signers returns the certificates that may sign the region's identity documents.
func signers(spec *infrav1.AWSCells) ([]*x509.Certificate, error) {
	text := []byte(spec.IdentityCertificate)
	if len(text) == 0 {
		var err error
		if text, err = published.ReadFile("certificates/" + spec.Region + ".pem"); err != nil {
			return nil, fmt.Errorf("set spec.aws.identityCertificate to AWS's RSA-2048 certificate for %s", spec.Region)
		}
	}
	certificates, err := cert.ParseCertsPEM(text)
	if err != nil {
		return nil, fmt.Errorf("spec.aws.identityCertificate: %w", err)
	}
	return certificates, nil
}

// Identify implements cloud.Cloud. The proof is the metadata service's rsa2048: the document in PKCS #7, in base64.
func (p *provider) Identify(proof []byte) (string, error) {
	if len(proof) > maxProof {
		return "", errors.New("the identity document is too long")
	}
	ber, err := base64.StdEncoding.AppendDecode(nil, proof)
	if err != nil {
		return "", errors.New("the identity document is not in base64")
	}
	signed, err := pkcs7.Parse(ber)
	if err != nil {
		return "", errors.New("the identity document is not in PKCS #7")
	}
	// Anyone can attach a certificate.
	signed.Certificates = p.signers
	if signed.Verify() != nil {
		return "", fmt.Errorf("the identity document is not signed with the RSA-2048 certificate for %s", p.spec.Region)
	}
	var document struct{ InstanceID, Region string }
	if json.Unmarshal(signed.Content, &document) != nil || document.InstanceID == "" || document.Region != p.spec.Region {
		return "", fmt.Errorf("the identity document names no instance in %s", p.spec.Region)
	}
	return document.InstanceID, nil
}
