package cli

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// admit finds every reason to refuse a tenant before anything is made, and returns the parts that are still to make.
func (a *app) admit(ctx context.Context, super client.Client, want *tenant) ([]part, error) {
	key := client.ObjectKeyFromObject(&want.cluster)
	var missing []part
	for _, p := range want.parts() {
		err := super.Create(ctx, p.DeepCopyObject().(client.Object), client.DryRunAll)
		if err == nil {
			missing = append(missing, p)
		} else if !apierrors.IsAlreadyExists(err) {
			return nil, err
		}
	}
	if len(missing) < len(want.parts()) {
		have, err := readTenant(ctx, super, key)
		if err != nil {
			return nil, err
		}
		if err := resumable(have, want, key); err != nil {
			return nil, err
		}
	}
	err := checkProfile(ctx, super, want.share.Spec.Profile, key.Namespace)
	if apierrors.IsForbidden(err) {
		// Whoever may create tenants in one namespace need not be allowed to read cluster-scoped objects.
		a.notef("Warning: profile %q was not checked: %v", want.share.Spec.Profile, err)
		return missing, nil
	}
	return missing, err
}

// resumable accepts only what an interrupted run of the same command would have left.
func resumable(have, want *tenant, key client.ObjectKey) error {
	for _, p := range slices.Backward(have.parts()) {
		if p.GetDeletionTimestamp() != nil {
			return fmt.Errorf("%w, and %s is still being deleted", alreadyExists(key), p)
		}
	}
	if have.exists() {
		return alreadyExists(key)
	}
	for _, p := range have.parts() {
		if owner := owningCluster(p); owner != "" {
			return fmt.Errorf("the name is taken: %s belongs to the Cluster %q", p, owner)
		}
	}
	differs := func(kind, setting string) error {
		return fmt.Errorf("%s %s exists without a Cluster and has %s: ask for the same, or remove it with 'kubectl nested delete %s -n %s'",
			kind, key.Name, setting, key.Name, key.Namespace)
	}
	share, plane := have.share, have.controlPlane
	switch {
	case share.UID != "" && share.Spec.Profile != want.share.Spec.Profile:
		return differs(shareKind.Kind, "spec.profile "+share.Spec.Profile)
	case share.UID != "" && want.share.Spec.TenantID != "" && share.Spec.TenantID != want.share.Spec.TenantID:
		return differs(shareKind.Kind, "another spec.tenantID")
	case plane.UID != "" && (plane.Spec.Restore == nil) != (want.controlPlane.Spec.Restore == nil):
		return differs(controlPlaneKind.Kind, "another spec.restore")
	case plane.UID != "" && plane.Spec.Version != want.controlPlane.Spec.Version:
		return differs(controlPlaneKind.Kind, "spec.version "+plane.Spec.Version)
	case plane.UID != "" && plane.Spec.ServiceAccountIssuer != want.controlPlane.Spec.ServiceAccountIssuer:
		return differs(controlPlaneKind.Kind, "another spec.serviceAccountIssuer")
	case plane.UID != "" && (plane.Spec.Scheduler == nil) != (want.controlPlane.Spec.Scheduler == nil):
		return differs(controlPlaneKind.Kind, "another spec.scheduler")
	}
	return nil
}

// checkProfile is a courtesy. The syncer enforces the same, and says so in the NestedCluster's Ready condition.
func checkProfile(ctx context.Context, super client.Reader, name, namespace string) error {
	profile := &infrav1.TenantProfile{}
	if err := super.Get(ctx, client.ObjectKey{Name: name}, profile); apierrors.IsNotFound(err) {
		return field.Invalid(profileField, name, "there is no such TenantProfile; 'kubectl get tenantprofiles' lists them")
	} else if err != nil || profile.Spec.NamespaceSelector == nil {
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
