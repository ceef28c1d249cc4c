package serverconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

// Authentication returns the file that has an issuer's tokens accepted.
func Authentication(oidc v1alpha1.OIDC, serviceAccountIssuers []string) ([]byte, error) {
	if slices.Contains(serviceAccountIssuers, oidc.IssuerURL) {
		return nil, errors.New("spec.oidc.issuerURL is an issuer of the tenant's own ServiceAccount tokens")
	}
	if ca := oidc.CertificateAuthority; ca != "" {
		if _, err := certutil.NewPoolFromBytes(trimBOM(ca)); err != nil {
			return nil, fmt.Errorf("spec.oidc.certificateAuthority: %w", err)
		}
	}
	// With no prefix, whoever runs the issuer could name system:masters.
	prefix := new("oidc:")
	jwt := apiserverv1beta1.JWTAuthenticator{
		Issuer: apiserverv1beta1.Issuer{URL: oidc.IssuerURL, Audiences: []string{oidc.ClientID}, CertificateAuthority: string(trimBOM(oidc.CertificateAuthority))},
		ClaimMappings: apiserverv1beta1.ClaimMappings{
			Username: apiserverv1beta1.PrefixedClaimOrExpression{Claim: cmp.Or(oidc.UsernameClaim, "sub"), Prefix: cmp.Or(oidc.UsernamePrefix, prefix)},
			Groups:   apiserverv1beta1.PrefixedClaimOrExpression{Claim: cmp.Or(oidc.GroupsClaim, "groups"), Prefix: cmp.Or(oidc.GroupsPrefix, prefix)},
		},
	}
	for _, claim := range slices.Sorted(maps.Keys(oidc.RequiredClaims)) {
		jwt.ClaimValidationRules = append(jwt.ClaimValidationRules, apiserverv1beta1.ClaimValidationRule{Claim: claim, RequiredValue: oidc.RequiredClaims[claim]})
	}
	return yaml.Marshal(apiserverv1beta1.AuthenticationConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: apiserverv1beta1.ConfigSchemeGroupVersion.String(), Kind: "AuthenticationConfiguration"},
		JWT:      []apiserverv1beta1.JWTAuthenticator{jwt},
	})
}
