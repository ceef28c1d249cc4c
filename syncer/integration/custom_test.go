package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

const (
	customSnapshots = "volumesnapshots.snapshot.storage.k8s.io"
	customOfClaim   = "spec: {source: {persistentVolumeClaimName: data}}"
)

func customInstallSnapshots(t *testing.T) {
	customInstall(t, "custom-kinds", "github.com/kubernetes-csi/external-snapshotter/client/v8",
		"config/crd/snapshot.storage.k8s.io_volumesnapshots.yaml", "config/crd/snapshot.storage.k8s.io_volumesnapshotclasses.yaml")
}

// TestCustomKinds takes one tenant through the shipped examples. The steps depend on their order.
func TestCustomKinds(t *testing.T) {
	own := ownTenant(t, infrav1.TenantProfileSpec{})
	s, condition := newSpace(t, own), customCondition(t, own)

	const gatewayCRDs = "config/crd/standard/gateway.networking.k8s.io_"
	customInstall(t, "custom-kinds", "sigs.k8s.io/gateway-api", gatewayCRDs+"httproutes.yaml", gatewayCRDs+"gateways.yaml",
		gatewayCRDs+"gatewayclasses.yaml", gatewayCRDs+"referencegrants.yaml")
	customInstall(t, "cert-manager", "github.com/cert-manager/cert-manager", "deploy/crds/cert-manager.io_certificates.yaml")
	customCRD.create(s.inTenant, "certificates.cert-manager.io", `spec: {group: cert-manager.io, scope: Namespaced,
  names: {plural: certificates, kind: Certificate}, versions: [{name: mine, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}`)
	customApply(t, own, "cert-manager")()
	customApply(t, own, "volume-snapshots")()
	grant := customApply(t, own, "gateway-api")

	s.Eventually(condition).Should(SatisfyAll(
		HavePrefix("False"),
		ContainSubstring(customSnapshots+": the super cluster has no such CRD"),
		ContainSubstring("httproutes.gateway.networking.k8s.io: the syncer has no right"),
		ContainSubstring("certificates.cert-manager.io: the tenant has a CRD"),
	))
	s.Expect(customCRD.field(s.inTenant, "certificates.cert-manager.io", "spec", "versions")()).To(ContainSubstring(`"mine"`))
	// Other kinds still work: newSpace waits for the super namespace.
	newSpace(t, own)
	s.Eventually(own.ready).Should(HaveField("Status", metav1.ConditionTrue))

	grant()
	customInstallSnapshots(t)
	s.inTenant.remove(customCRD.object(s.inTenant, "certificates.cert-manager.io", ""))
	s.Eventually(condition).Should(HavePrefix("True"))

	t.Run("route", func(t *testing.T) { customTestRoute(newSpace(t, own)) })
	t.Run("guarded route", func(t *testing.T) { customTestGuardedRoute(newSpace(t, own)) })
	t.Run("snapshot", func(t *testing.T) { customTestSnapshot(newSpace(t, own)) })
	t.Run("certificate", func(t *testing.T) { customTestCertificate(newSpace(t, own)) })
	t.Run("definition", func(t *testing.T) { customTestDefinition(t, newSpace(t, own)) })
	t.Run("gateway", func(t *testing.T) { customTestGateway(t, newSpace(t, own)) })
}

// customHost is one of the names that the examples give to the tenant alone.
func customHost(s *space) string { return "web." + s.tenant.Name + ".default.apps.example.com" }

func customTestGuardedRoute(s *space) {
	customRoute.create(s.inTenant, "web", "spec: {hostnames: ["+customHost(s)+"]}")
	s.Eventually(customRoute.field(s.inSuper, "web", "spec")).Should(ContainSubstring(customHost(s)))
	customRoute.patch(s.inTenant, "web", "metadata: {annotations: {konghq.com/plugins: login}}")
	s.Eventually(s.warnings("web")).Should(ContainElement(ContainSubstring("konghq.com/plugins")))
	s.Eventually(customRoute.absent(s.inSuper, "web")).Should(BeTrue())
}

func customTestRoute(s *space) {
	customRoute.create(s.inTenant, "web", `spec:
  hostnames: [`+customHost(s)+`]
  parentRefs: [{namespace: gateways, name: public}, {namespace: gateways, name: private}]
  rules: [{backendRefs: [{namespace: shop, name: web, port: 80}]}]`)
	gateways, shop := s.tenant.Namespace("gateways"), s.tenant.Namespace("shop")
	s.Eventually(customRoute.field(s.inSuper, "web", "spec")).Should(SatisfyAll(
		ContainSubstring(`"name":"public","namespace":"gateways"`),
		ContainSubstring(`"name":"private","namespace":%q`, gateways),
		ContainSubstring(`"name":"web","namespace":%q`, shop),
	))

	parent := func(namespace, name string) string {
		return fmt.Sprintf(`
  - {parentRef: {namespace: %s, name: %s}, controllerName: example.com/gateway, conditions: [{type: ResolvedRefs, status: "False",
      reason: BackendNotFound, message: "no Service %s/web", observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}]}`, namespace, name, shop)
	}
	customRoute.patch(s.inSuper, "web", "status:\n  parents:"+parent("gateways", "public")+parent(gateways, "private")+parent("elsewhere", "hidden"))
	s.Eventually(customRoute.field(s.inTenant, "web", "status")).Should(SatisfyAll(
		ContainSubstring(`"name":"public","namespace":"gateways"`), ContainSubstring(`"name":"private","namespace":"gateways"`),
		ContainSubstring("no Service shop/web"), Not(ContainSubstring("hidden")),
	))

	customRoute.patch(s.inSuper, "web", "spec: {hostnames: [drift.example.com]}")
	s.Eventually(customRoute.field(s.inSuper, "web", "spec", "hostnames")).Should(MatchJSON(`["` + customHost(s) + `"]`))
	customRoute.patch(s.inTenant, "web", "spec: {hostnames: [bank.example.com]}")
	s.Eventually(s.warnings("web")).Should(ContainElement(MatchRegexp(`spec.hostnames\[0\].*does not allow "bank.example.com"`)))
	s.Expect(customRoute.field(s.inSuper, "web", "spec", "hostnames")()).To(MatchJSON(`["` + customHost(s) + `"]`))

	s.inTenant.remove(customRoute.object(s.inTenant, "web", ""))
	s.Eventually(customRoute.absent(s.inSuper, "web")).Should(BeTrue())
}

func customTestSnapshot(s *space) {
	for _, name := range []string{"private", "standard"} {
		customSnapshotClass.create(s.inSuper, name, "driver: example.com\ndeletionPolicy: Delete\nparameters: {secret: name}")
	}
	s.Eventually(customSnapshotClass.field(s.inTenant, "standard")).Should(SatisfyAll(ContainSubstring("example.com"), Not(ContainSubstring("secret"))))

	customSnapshot.create(s.inTenant, "content", "spec: {source: {volumeSnapshotContentName: neighbours}}")
	customSnapshot.create(s.inTenant, "class", "spec: {volumeSnapshotClassName: private, source: {persistentVolumeClaimName: data}}")
	customSnapshot.create(s.inTenant, "good", customOfClaim)
	s.Eventually(s.warnings("content")).Should(ContainElement(ContainSubstring("spec.source.volumeSnapshotContentName")))
	s.Eventually(s.warnings("class")).Should(ContainElement(ContainSubstring(`"private"; it allows standard`)))
	s.Eventually(customSnapshot.field(s.inSuper, "good", "spec", "source")).Should(ContainSubstring("data"))

	// The snapshot controller writes the default class into the spec.
	customSnapshot.patch(s.inSuper, "good", "spec: {volumeSnapshotClassName: standard}")
	customSnapshot.patch(s.inSuper, "good", "status: {readyToUse: true}")
	s.Eventually(customSnapshot.field(s.inTenant, "good", "status")).Should(MatchJSON(`{"readyToUse":true}`))
	s.Consistently(func() []string {
		return slices.DeleteFunc(running.superWrites(), func(write string) bool { return !strings.Contains(write, s.inSuper.namespace+"/volumesnapshots") })
	}).Should(ConsistOf(HavePrefix("POST")))
	s.Expect(customSnapshotClass.absent(s.inTenant, "private")()).To(BeTrue())

	s.inSuper.remove(customSnapshot.object(s.inSuper, "good", ""))
	s.Eventually(customSnapshot.field(s.inSuper, "good", "spec")).Should(MatchJSON(`{"source":{"persistentVolumeClaimName":"data"}}`))
}

func customTestCertificate(s *space) {
	data := func(text string) map[string][]byte { return map[string][]byte{"key": []byte(text)} }
	issue := func(name, secret string) string {
		customCertificate.create(s.inTenant, name, "spec: {secretName: "+secret+", dnsNames: ["+customHost(s)+"], issuerRef: {kind: ClusterIssuer, name: tenants}}")
		s.Eventually(customCertificate.absent(s.inSuper, name)).Should(BeFalse())
		quoted, err := customCertificate.field(s.inSuper, name, "spec", "secretName")()
		s.Expect(err).NotTo(HaveOccurred())
		made := strings.Trim(quoted, `"`)
		s.inSuper.create(&corev1.Secret{ObjectMeta: s.inSuper.named(made), Data: data("issued")})
		customCertificate.patch(s.inSuper, name, "status: {revision: 1}")
		return made
	}
	s.inSuper.create(&corev1.Secret{ObjectMeta: s.inSuper.named("admins"), Data: data("not the tenant's")})
	issue("prying", "admins")
	s.Expect(await[*corev1.Secret](s.inTenant, "admins").Data).To(Equal(data("issued")))

	s.inTenant.create(&corev1.Secret{ObjectMeta: s.inTenant.named("mine"), Data: data("mine")})
	issue("clash", "mine")
	s.Eventually(s.warnings("clash")).Should(ContainElement(ContainSubstring(`the Secret "mine" exists`)))
	s.Expect(await[*corev1.Secret](s.inTenant, "mine").Data).To(Equal(data("mine")))

	made := issue("web", "tls")
	s.inTenant.create(&corev1.Pod{ObjectMeta: s.inTenant.named("web"), Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "web", Image: "busybox"}},
		Volumes:    []corev1.Volume{{Name: "tls", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "tls"}}}},
	}})
	await[*corev1.Secret](s.inSuper, "tls", HaveField("Data", data("issued")))
	await[*corev1.Secret](s.inSuper, made, HaveField("OwnerReferences", ConsistOf(HaveField("Name", "web"))))

	change(s.inSuper, made, func(secret *corev1.Secret) { secret.Data = data("renewed") })
	customCertificate.patch(s.inSuper, "web", "status: {revision: 2}")
	await[*corev1.Secret](s.inSuper, "tls", HaveField("Data", data("renewed")))
	s.inTenant.remove(await[*corev1.Secret](s.inTenant, "tls"))
	await[*corev1.Secret](s.inTenant, "tls", HaveField("Data", data("renewed")))
}

func customTestDefinition(t *testing.T, s *space) {
	customCRD.patch(s.inSuper, customSnapshots, "spec: {names: {shortNames: [snap]}}")
	s.Eventually(customCRD.field(s.inTenant, customSnapshots, "spec", "names", "shortNames")).Should(MatchJSON(`["snap"]`))

	customSnapshot.create(s.inTenant, "first", customOfClaim)
	s.Eventually(customSnapshot.absent(s.inSuper, "first")).Should(BeFalse())
	s.inSuper.remove(customCRD.object(s.inSuper, customSnapshots, ""))
	s.Eventually(customCondition(t, s.tenant)).Should(ContainSubstring("no such CRD"))
	s.Expect(customSnapshot.absent(s.inTenant, "first")()).To(BeFalse())
	customInstallSnapshots(t)
	s.Eventually(customSnapshot.field(s.inSuper, "first", "spec")).Should(ContainSubstring("data"))

	uid := customCRD.field(s.inTenant, customSnapshots, "metadata", "uid")
	before, err := uid()
	s.Expect(err).NotTo(HaveOccurred())
	s.inTenant.remove(customCRD.object(s.inTenant, customSnapshots, ""))
	s.Eventually(uid).ShouldNot(Equal(before))
	customSnapshot.create(s.inTenant, "second", customOfClaim)
	s.Eventually(customSnapshot.absent(s.inSuper, "second")).Should(BeFalse())
	s.Eventually(customSnapshot.absent(s.inSuper, "first")).Should(BeTrue())
}

func customTestGateway(t *testing.T, s *space) {
	s.inTenant.create(&corev1.Secret{ObjectMeta: s.inTenant.named("tls")})
	customGateway.create(s.inTenant, "own", `spec: {gatewayClassName: tenant, listeners: [{name: web, port: 443, protocol: HTTPS,
  tls: {certificateRefs: [{name: tls}]}, allowedRoutes: {namespaces: {from: Selector, selector: {}}}}]}`)
	s.Eventually(customGateway.field(s.inSuper, "own", "spec")).Should(ContainSubstring(s.tenant.ID))
	carried := await[*corev1.Secret](s.inSuper, "tls")

	// A syncer that starts without its rights cannot know that the Gateway needs the Secret.
	s.Expect(running.stop()).To(Succeed())
	s.inSuper.remove(&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "nested-system-syncer-gateway-api"}})
	s.Expect(running.start()).To(Succeed())
	s.Eventually(customCondition(t, s.tenant)).Should(ContainSubstring("no right"))
	s.Consistently(get[*corev1.Secret](s.inSuper, "tls")).Should(HaveField("UID", carried.UID))

	change(s.inSuper, s.tenant.Name, func(profile *infrav1.TenantProfile) { profile.Spec.CustomKinds = nil })
	s.Eventually(customCondition(t, s.tenant)).Should(BeEmpty())
	s.Eventually(absent[*corev1.Secret](s.inSuper, "tls")).Should(BeTrue())
	s.Expect(customGateway.absent(s.inSuper, "own")()).To(BeFalse())
	s.Expect(customGateway.absent(s.inTenant, "own")()).To(BeFalse())
}

func TestCustomKindsAreValidated(t *testing.T) {
	with := func(field infrav1.CustomField) infrav1.CustomKind {
		return infrav1.CustomKind{Name: "widgets.example.com", Version: "v1", Fields: []infrav1.CustomField{field}}
	}
	for message, kind := range map[string]infrav1.CustomKind{
		"built-in kinds":         {Name: "roles.rbac.authorization.k8s.io", Version: "v1"},
		"name in body":           {Name: "deployments.apps", Version: "v1"},
		"Cluster API's kinds":    {Name: "tenantprofiles.infrastructure.cluster.x-k8s.io", Version: "v1alpha1"},
		"path in body":           with(infrav1.CustomField{Path: "spec.rules[0]", Type: infrav1.FieldRefused}),
		"must not be apiVersion": with(infrav1.CustomField{Path: "metadata.namespace", Type: infrav1.FieldNamespace}),
		"values must be set":     with(infrav1.CustomField{Path: "spec.class", Type: infrav1.FieldRestricted}),
		"a field of status":      with(infrav1.CustomField{Path: "status.secret", Type: infrav1.FieldResultSecret}),
		"cannot be required":     with(infrav1.CustomField{Path: "spec.a", Type: infrav1.FieldRefused, Required: true}),
		"shared is only":         with(infrav1.CustomField{Path: "spec.a", Type: infrav1.FieldSecret, Shared: []infrav1.SharedObject{{Namespace: "a", Name: "b"}}}),
	} {
		profile := &infrav1.TenantProfile{ObjectMeta: metav1.ObjectMeta{Name: "invalid"}}
		profile.Spec.CustomKinds = []infrav1.CustomKind{kind}
		NewWithT(t).Expect(super.Admin.Create(t.Context(), profile, client.DryRunAll)).To(MatchError(ContainSubstring(message)))
	}
}
