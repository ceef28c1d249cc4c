package aws

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/util/cert"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// maxProof is several times the size of a real one. A proof comes from a caller that is not yet known.
const maxProof = 16 << 10

// signers returns the certificates that may sign the region's identity documents.
func signers(spec *infrav1.AWSCells) ([]*x509.Certificate, error) {
	if spec.IdentityCertificate == "" {
		return nil, fmt.Errorf("set spec.aws.identityCertificate to AWS's RSA certificate for %s", spec.Region)
	}
	certificates, err := cert.ParseCertsPEM([]byte(spec.IdentityCertificate))
	if err != nil {
		return nil, fmt.Errorf("spec.aws.identityCertificate: %w", err)
	}
	return certificates, nil
}

// Identify implements cloud.Cloud.
func (p *place) Identify(proof []byte) (string, error) {
	if len(proof) > maxProof {
		return "", errors.New("the identity document is too long")
	}
	var signed struct{ Content, Signature []byte }
	if json.Unmarshal(proof, &signed) != nil || !slices.ContainsFunc(p.signers, func(c *x509.Certificate) bool {
		return c.CheckSignature(x509.SHA256WithRSA, signed.Content, signed.Signature) == nil
	}) {
		return "", fmt.Errorf("the identity document is not signed with the certificate for %s", p.spec.Region)
	}
	var document struct{ InstanceID, Region string }
	if json.Unmarshal(signed.Content, &document) != nil || document.InstanceID == "" || document.Region != p.spec.Region {
		return "", fmt.Errorf("the identity document names no instance in %s", p.spec.Region)
	}
	return document.InstanceID, nil
}
