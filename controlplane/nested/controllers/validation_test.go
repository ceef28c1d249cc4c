package controllers

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	capiyaml "sigs.k8s.io/cluster-api/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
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

		"{version: v1.34.3, serviceAccountIssuer: 'http://example.com'}":                          "spec.serviceAccountIssuer",
		"{version: v1.34.3, serviceAccountIssuer: 'https://example.com?a'}":                       "spec.serviceAccountIssuer",
		"{version: v1.34.3, controlPlaneEndpoint: {host: example.com}}":                           "spec.controlPlaneEndpoint",
		"{version: v1.34.3, controlPlaneEndpoint: {host: 'https://a', port: 1}}":                  "spec.controlPlaneEndpoint",
		"{version: v1.34.3, etcd: {replicas: 2}}":                                                 "spec.etcd.replicas",
		"{version: v1.34.3, etcd: {extraArgs: [{name: data-dir, value: /}]}}":                     "set this flag itself",
		"{version: v1.34.3, featureGates: {'A=true,B': true}}":                                    "spec.featureGates",
		"{version: v1.34.3, expose: {nodePort: {}, loadBalancer: {}}}":                            "not both",
		"{version: v1.34.3, expose: {ingress: {host: 192.0.2.1}}}":                                "must be a DNS name",
		"{version: v1.34.3, expose: {extraHosts: ['a b']}}":                                       "spec.expose.extraHosts",
		"{version: v1.34.3, expose: {nodePort: {host: ':::'}}}":                                   "spec.expose.nodePort.host",
		"{version: v1.34.3, lifetime: {ttlSeconds: 9, deletionProtection: true}}":                 "spec.lifetime",
		"{version: v1.34.3, sleep: {afterIdleSeconds: 60}, etcd: {storage: {ephemeral: true}}}":   "would lose its data",
		"{version: v1.34.3, restore: {backupName: a}, etcd: {external: {secretName: b}}}":         "spec.restore",
		"{version: v1.34.3, restore: {archive: {path: ../a, storage: {volume: {claimName: b}}}}}": "spec.restore.archive.path",
		"{version: v1.34.3, backup: {storage: {}}}":                                               "give s3 or volume",
		"{version: v1.34.3, etcd: {storage: {sizeGiB: 0}}}":                                       "spec.etcd.storage.sizeGiB",
		"{version: v1.34.3, apiServer: {resources: {requests: {cpu: 'plenty'}}}}":                 "spec.apiServer.resources.requests",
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
		`{"spec":{"etcd":{"external":{"secretName":"shared"}}}}`:    "spec.etcd.external",
		`{"spec":{"controlPlaneEndpoint":{"port":444}}}`:            "spec.controlPlaneEndpoint",
		`{"spec":{"controlPlaneEndpoint":null}}`:                    "spec.controlPlaneEndpoint",
	} {
		err := f.c.Patch(f.ctx, cp, client.RawPatch(types.MergePatchType, []byte(patch)))
		f.Expect(err).To(MatchError(And(ContainSubstring(field), ContainSubstring("cannot be changed"))), patch)
	}
}

func TestAVersionGoesUpOneStepAtATime(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	for _, step := range []struct{ version, refusal string }{
		{"v1.33.9", "cannot go down"}, {"v1.34.2", "cannot go down"}, {"v1.36.0", "cannot skip"}, {"v1.34.10", ""}, {"v1.35.0", ""},
		// No API server runs 1.35 yet.
		{"v1.36.0", "cannot skip"}, {"v1.34.10", "cannot go down"},
	} {
		want := Succeed()
		if step.refusal != "" {
			want = MatchError(And(ContainSubstring("spec.version"), ContainSubstring(step.refusal)))
		}
		f.Expect(f.tryChange("{version: "+step.version+"}")).To(want, step.version)
	}
	f.settle()
	f.change("{version: v1.36.0}")
}

func TestEveryTemplateIsAccepted(t *testing.T) {
	f := newFixture(t)
	paths, err := filepath.Glob(filepath.Join(apiserver.RepoRoot(), "templates/cluster-template*.yaml"))
	f.Expect(paths, err).NotTo(BeEmpty())
	for _, path := range paths {
		text, err := os.ReadFile(path)
		f.Expect(err).NotTo(HaveOccurred())
		objects, err := capiyaml.ToUnstructured([]byte(os.Expand(string(text), func(variable string) string {
			name, fallback, _ := strings.Cut(variable, ":=")
			return cmp.Or(fallback, map[string]string{"KUBERNETES_VERSION": "v1.34.3"}[name], "demo")
		})))
		f.Expect(objects, err).NotTo(BeEmpty())
		for i := range objects {
			objects[i].SetNamespace(f.Namespace)
			f.Expect(f.c.Create(f.ctx, &objects[i], client.DryRunAll)).To(Succeed(), path)
		}
	}
}
