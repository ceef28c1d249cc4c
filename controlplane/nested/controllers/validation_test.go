package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

func (f *fixture) object(kind, spec string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	f.Expect(yaml.Unmarshal([]byte("{apiVersion: "+v1alpha1.GroupVersion.String()+", kind: "+kind+", spec: "+spec+"}"), obj)).To(Succeed())
	obj.SetNamespace(f.Namespace)
	obj.SetName(f.ControlPlane)
	return obj
}

func TestSpecsAreValidated(t *testing.T) {
	f := newFixture(t)
	for spec, refusal := range map[string]string{
		"{version: v1.33.0}":                "",
		"{version: v1.100.12}":              "",
		"{version: v1.34.3, scheduler: {}}": "",
		"{version: v1.34.3, serviceAccountIssuer: 'https://example.com/a/b'}": "",

		"{}":                              "spec.version: Required",
		"{version: 1.34.3}":               "spec.version",
		"{version: v1.34}":                "spec.version",
		"{version: v1.32.9}":              "v1.33.0 or later",
		"{version: v1.34.3-rc.1}":         "spec.version",
		"{version: v1.34.03}":             "spec.version",
		"{version: v1.34.3, replicas: 0}": "spec.replicas",

		"{version: v1.34.3, serviceAccountIssuer: 'http://example.com'}":          "spec.serviceAccountIssuer",
		"{version: v1.34.3, serviceAccountIssuer: 'https://example.com?a'}":       "spec.serviceAccountIssuer",
		"{version: v1.34.3, controlPlaneEndpoint: {host: example.com}}":           "spec.controlPlaneEndpoint",
		"{version: v1.34.3, controlPlaneEndpoint: {host: 'https://a', port: 1}}":  "spec.controlPlaneEndpoint",
		"{version: v1.34.3, etcd: {storage: {sizeGiB: 0}}}":                       "spec.etcd.storage.sizeGiB",
		"{version: v1.34.3, apiServer: {resources: {requests: {cpu: 'plenty'}}}}": "spec.apiServer.resources.requests",
	} {
		err := f.c.Create(f.ctx, f.object(v1alpha1.NestedControlPlaneKind, spec), client.DryRunAll)
		if refusal == "" {
			f.Expect(err).NotTo(HaveOccurred(), spec)
		} else {
			f.Expect(err).To(MatchError(ContainSubstring(refusal)), spec)
		}
	}
	f.Expect(f.c.Create(f.ctx, f.object("NestedControlPlaneTemplate", "{template: {}}"))).To(Succeed())
}

func TestStorageAndEndpointCannotChange(t *testing.T) {
	f := newFixture(t)
	cp := f.object(v1alpha1.NestedControlPlaneKind, "{version: v1.34.3, controlPlaneEndpoint: {host: example.com, port: 443}}")
	f.Expect(f.c.Create(f.ctx, cp)).To(Succeed())
	for patch, field := range map[string]string{
		`{"spec":{"etcd":{"storage":{"sizeGiB":8}}}}`:               "spec.etcd.storage",
		`{"spec":{"etcd":{"storage":{"storageClassName":"fast"}}}}`: "spec.etcd.storage",
		`{"spec":{"controlPlaneEndpoint":{"port":444}}}`:            "spec.controlPlaneEndpoint",
		`{"spec":{"controlPlaneEndpoint":null}}`:                    "spec.controlPlaneEndpoint",
	} {
		err := f.c.Patch(f.ctx, cp, client.RawPatch(types.MergePatchType, []byte(patch)))
		f.Expect(err).To(MatchError(And(ContainSubstring(field), ContainSubstring("cannot be changed"))), patch)
	}
}
