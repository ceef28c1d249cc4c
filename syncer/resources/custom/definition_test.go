package custom

import (
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

func TestTenantDefinitionNeedsNoWebhook(t *testing.T) {
	g, source := NewWithT(t), &definition{}
	source.Annotations = map[string]string{"cert-manager.io/inject-ca-from": "a/b", "example.com/channel": "standard"}
	source.Spec.Group = "example.com"
	source.Spec.Versions = []version{{Name: "v1", Served: true}, {Name: "v2", Served: true, Storage: true}}
	g.Expect(serves(tenantDefinition(source, "v1"), "v2")).To(BeTrue())

	source.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{},
	}
	crd := tenantDefinition(source, "v1")
	status := &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	g.Expect(crd.Spec.Conversion).To(Equal(&apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}))
	g.Expect(crd.Spec.Versions).To(Equal([]version{{Name: "v1", Served: true, Storage: true, Subresources: status}, {Name: "v2", Subresources: status}}))
	g.Expect(crd.Annotations).To(Equal(map[string]string{"example.com/channel": "standard"}))
}

func TestStoredVersionsStay(t *testing.T) {
	existing, want := &definition{}, &definition{}
	existing.Spec.Versions = []version{{Name: "v0", Served: true}, {Name: "v1", Served: true, Storage: true}}
	existing.Status.StoredVersions = []string{"v1"}
	want.Spec.Versions = []version{{Name: "v2", Served: true, Storage: true}}
	fillDefinition(existing, want)
	NewWithT(t).Expect(existing.Spec.Versions).To(Equal([]version{want.Spec.Versions[0], {Name: "v1"}}))
}
