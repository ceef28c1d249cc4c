package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// The fields that the settings end up in.
var (
	profileField = field.NewPath("spec", "profile")
	versionField = field.NewPath("spec", "version")
	issuerField  = field.NewPath("spec", "serviceAccountIssuer")
)

// validate checks only the settings' form. The super cluster knows which releases and profiles exist.
func (s settings) validate() error {
	return errors.Join(cmdutil.ValidateObjectName(profileField, s.profile), validateVersion(s.version), validateIssuer(s.issuer), validateTTL(s.ttl))
}

func validateTTL(ttl time.Duration) error {
	if ttl != 0 && (ttl < time.Second || ttl.Seconds() > math.MaxInt32) {
		return fmt.Errorf("--ttl must be from 1s to 68 years, not %s", ttl)
	}
	return nil
}

func validateVersion(release string) error {
	if parsed, err := version.ParseSemantic(release); err != nil || release != "v"+parsed.String() {
		return field.Invalid(versionField, release, "must be a Kubernetes release, such as "+names.DefaultVersion)
	}
	return nil
}

func validateIssuer(issuerURL string) error {
	if issuerURL == "" {
		return nil
	}
	parsed, err := url.Parse(issuerURL)
	if err != nil || !strings.HasPrefix(issuerURL, "https://") || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(issuerURL, "?# ") {
		return field.Invalid(issuerField, issuerURL, "must be an https URL with no query or fragment")
	}
	return nil
}

// preflight asks the super cluster for every reason to reject a tenant, before anything is created. It returns the parts
// that do not exist yet.
func preflight(ctx context.Context, f *cmdutil.Factory, super client.Client, want *tenant.Tenant) ([]tenant.Part, error) {
	if err := checkNoClaim(ctx, super, want.Key()); err != nil {
		return nil, err
	}
	var missing []tenant.Part
	for _, part := range want.Parts() {
		err := super.Create(ctx, part.DeepCopyObject().(client.Object), client.DryRunAll)
		if err == nil {
			missing = append(missing, part)
		} else if !apierrors.IsAlreadyExists(err) {
			return nil, err
		}
	}
	if len(missing) < len(want.Parts()) {
		have, err := tenant.Read(ctx, super, want.Key())
		if err != nil {
			return nil, err
		}
		if err := checkResumable(have, want); err != nil {
			return nil, err
		}
	}
	profile := want.NestedCluster.Spec.Profile
	err := checkProfile(ctx, super, profile, want.Cluster.Namespace)
	if apierrors.IsForbidden(err) {
		// A user who may create tenants in one namespace need not be allowed to read cluster-scoped objects.
		f.Notef("Warning: profile %q was not checked: %v", profile, err)
		return missing, nil
	}
	return missing, err
}

// checkNoClaim refuses a name that a TenantClaim has.
func checkNoClaim(ctx context.Context, super client.Reader, key client.ObjectKey) error {
	if claim, err := tenant.ReadClaim(ctx, super, key); err != nil || claim.UID == "" {
		return err
	}
	return tenant.AlreadyExists(key)
}

// checkResumable accepts existing objects only if an interrupted run of the same command could have left them.
func checkResumable(have, want *tenant.Tenant) error {
	key := want.Key()
	for _, part := range slices.Backward(have.Parts()) {
		if part.GetDeletionTimestamp() != nil {
			return fmt.Errorf("%w, and %s is still being deleted", tenant.AlreadyExists(key), part)
		}
	}
	if have.Exists() {
		return tenant.AlreadyExists(key)
	}
	for _, part := range have.Parts() {
		if owner := tenant.OwningCluster(part); owner != "" {
			return fmt.Errorf("the name is taken: %s belongs to the Cluster %q", part, owner)
		}
	}
	differs := func(kind schema.GroupVersionKind, setting string) error {
		return fmt.Errorf("%s %s exists without a Cluster and has %s: ask for the same, or remove it with 'kubectl nested delete %s -n %s'",
			kind.Kind, key.Name, setting, key.Name, key.Namespace)
	}
	if have.NestedCluster.UID != "" {
		switch existing, wanted := have.NestedCluster.Spec, want.NestedCluster.Spec; {
		case existing.Profile != wanted.Profile:
			return differs(tenant.NestedClusterKind, "spec.profile "+existing.Profile)
		case wanted.TenantID != "" && existing.TenantID != wanted.TenantID:
			return differs(tenant.NestedClusterKind, "another spec.tenantID")
		}
	}
	if have.HasControlPlane() {
		switch existing, wanted := have.ControlPlane.Spec, want.ControlPlane.Spec; {
		case (existing.Restore == nil) != (wanted.Restore == nil):
			return differs(tenant.ControlPlaneKind, "another spec.restore")
		case existing.Version != wanted.Version:
			return differs(tenant.ControlPlaneKind, "spec.version "+existing.Version)
		case existing.ServiceAccountIssuer != wanted.ServiceAccountIssuer:
			return differs(tenant.ControlPlaneKind, "another spec.serviceAccountIssuer")
		case (existing.Scheduler == nil) != (wanted.Scheduler == nil):
			return differs(tenant.ControlPlaneKind, "another spec.scheduler")
		case existing.Lifetime.TTLSeconds != wanted.Lifetime.TTLSeconds:
			return differs(tenant.ControlPlaneKind, "another spec.lifetime.ttlSeconds")
		}
	}
	return nil
}

// checkProfile gives an early error if a profile is missing or does not select the namespace. The syncer enforces both, and
// reports them in the NestedCluster's Ready condition.
func checkProfile(ctx context.Context, super client.Reader, name, namespace string) error {
	profile := &infrav1.TenantProfile{}
	err := super.Get(ctx, client.ObjectKey{Name: name}, profile)
	if apierrors.IsNotFound(err) {
		return field.Invalid(profileField, name, "there is no such TenantProfile; 'kubectl get tenantprofiles' lists them")
	}
	if err != nil || profile.Spec.NamespaceSelector == nil {
		return err
	}
	selector, err := metav1.LabelSelectorAsSelector(profile.Spec.NamespaceSelector)
	if err != nil {
		return field.Invalid(profileField, name, "its namespaceSelector is broken: "+err.Error())
	}
	ns := &corev1.Namespace{}
	if err := super.Get(ctx, client.ObjectKey{Name: namespace}, ns); err != nil {
		return err
	}
	if !selector.Matches(labels.Set(ns.Labels)) {
		return field.Forbidden(profileField, fmt.Sprintf("%q is for namespaces that match %q, and %q does not", name, selector, namespace))
	}
	return nil
}
