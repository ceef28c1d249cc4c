package cli

import (
	"errors"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// The fields that the arguments end up in.
var (
	nameField    = field.NewPath("metadata", "name")
	profileField = field.NewPath("spec", "profile")
	versionField = field.NewPath("spec", "version")
	issuerField  = field.NewPath("spec", "serviceAccountIssuer")
)

func validateName(name string) field.ErrorList {
	// Cluster API puts the name in a label.
	if len(name) > validation.LabelValueMaxLength {
		return field.ErrorList{field.TooLong(nameField, name, validation.LabelValueMaxLength)}
	}
	return validateObjectName(nameField, name)
}

func validateObjectName(path *field.Path, name string) field.ErrorList {
	var errs field.ErrorList
	for _, problem := range validation.IsDNS1123Subdomain(name) {
		errs = append(errs, field.Invalid(path, name, problem))
	}
	return errs
}

// validateSettings checks the form. Which releases and profiles there are, only the super cluster knows.
func validateSettings(profile, release string) error {
	errs := validateObjectName(profileField, profile)
	if parsed, err := version.ParseSemantic(release); err != nil || release != "v"+parsed.String() {
		errs = append(errs, field.Invalid(versionField, release, "must be a Kubernetes release, such as "+names.DefaultVersion))
	}
	if len(errs) > 0 {
		return errors.Join(errs.ToAggregate().Errors()...)
	}
	return nil
}

func validateIssuer(issuer string) error {
	if issuer == "" {
		return nil
	}
	parsed, err := url.Parse(issuer)
	if err != nil || !strings.HasPrefix(issuer, "https://") || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(issuer, "?# ") {
		return field.Invalid(issuerField, issuer, "must be an https URL with no query or fragment")
	}
	return nil
}
