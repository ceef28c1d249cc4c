package custom

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

type (
	definition = apiextensionsv1.CustomResourceDefinition
	version    = apiextensionsv1.CustomResourceDefinitionVersion
)

var definitions = engine.Resource[*definition]{
	GroupVersionResource: apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"),
	Kind:                 "CustomResourceDefinition", Scope: engine.Shared,
}

// tenantDefinition returns the tenant's CRD for one of the super cluster's. The tenant cannot reach a conversion webhook
// there, so a kind that needs one is served in the synced version alone.
func tenantDefinition(source *definition, synced string) *definition {
	crd := &definition{ObjectMeta: translate.ManagedMeta("", source.Name), Spec: *source.Spec.DeepCopy()}
	crd.Annotations = map[string]string{}
	for key, value := range source.Annotations {
		if key == apiextensionsv1.KubeAPIApprovedAnnotation || strings.HasPrefix(key, source.Spec.Group+"/") {
			crd.Annotations[key] = value
		}
	}
	converted := source.Spec.Conversion != nil && source.Spec.Conversion.Strategy != apiextensionsv1.NoneConverter
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}
	for i := range crd.Spec.Versions {
		v := &crd.Spec.Versions[i]
		v.Storage = v.Name == synced
		v.Served = v.Served && (v.Storage || !converted)
		// A status that is synced to the tenant must not count as a new generation, and a view is written whole.
		switch {
		case crd.Spec.Scope == apiextensionsv1.ClusterScoped:
			v.Subresources = nil
		case v.Subresources == nil:
			v.Subresources = &apiextensionsv1.CustomResourceSubresources{}
			fallthrough
		default:
			v.Subresources.Status = &apiextensionsv1.CustomResourceSubresourceStatus{}
		}
	}
	return crd
}

// fillDefinition keeps, unserved, the versions in which the tenant may have objects stored: its server insists on them.
func fillDefinition(existing, want *definition) {
	before := existing.Spec.Versions
	existing.Spec = *want.Spec.DeepCopy()
	for _, old := range before {
		wanted := slices.ContainsFunc(want.Spec.Versions, func(v version) bool { return v.Name == old.Name })
		if !wanted && slices.Contains(existing.Status.StoredVersions, old.Name) {
			old.Served, old.Storage = false, false
			existing.Spec.Versions = append(existing.Spec.Versions, old)
		}
	}
}

func serves(crd *definition, name string) bool {
	return slices.ContainsFunc(crd.Spec.Versions, func(v version) bool { return v.Name == name && v.Served })
}

// unestablished returns why a CRD's objects are not served, or "".
func unestablished(crd *definition) string {
	why := "it is new"
	for _, c := range crd.Status.Conditions {
		switch {
		case c.Type == apiextensionsv1.Established && c.Status == apiextensionsv1.ConditionTrue:
			return ""
		case c.Type == apiextensionsv1.NamesAccepted && c.Status == apiextensionsv1.ConditionFalse:
			why = c.Message
		}
	}
	return why
}
