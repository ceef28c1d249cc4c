package integration

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

const optOut = "network.isolated: false"

// It is not parallel, as it changes the network of all.
func TestNoPodStartsWhereNetworkPoliciesAreNotEnforced(t *testing.T) {
	s, open := newSpace(t, hardened), newSpace(t, trusted)
	restart := func() {
		s.Expect(running.stop()).To(Succeed())
		s.Expect(running.start()).To(Succeed())
	}
	t.Cleanup(func() {
		network.Open.Store(false)
		network.Silent.Store(false)
		s.Eventually(hardened.ready).Should(HaveField("Status", metav1.ConditionTrue))
	})
	s.run(s.pod("before"), "10.0.0.9")

	t.Log("a probe that gets no answer stops nothing, even after a restart")
	network.Silent.Store(true)
	restart()
	s.run(s.pod("unanswered"), "10.0.0.10")
	s.Consistently(hardened.condition(infrav1.NetworkIsolatedCondition), 3*quiet).Should(HaveField("Status", metav1.ConditionTrue))

	network.Open.Store(true)
	network.Silent.Store(false)
	s.Eventually(hardened.ready).Should(notReady(infrav1.NotEnforcedReason, optOut))
	s.inTenant.create(s.pod("held"))
	await[*corev1.Pod](s.inTenant, "held", podRefused(optOut))
	open.run(open.pod("free"), "10.0.0.11")
	s.Expect(trusted.ready()).To(HaveField("Status", metav1.ConditionTrue))

	t.Log("nor does it start anything")
	network.Silent.Store(true)
	restart()
	s.inTenant.create(s.pod("later"))
	await[*corev1.Pod](s.inTenant, "later", podRefused(optOut))
	s.Expect(absent[*corev1.Pod](s.inSuper, "held")()).To(BeTrue())
	s.Expect(get[*corev1.Pod](s.inSuper, "before")()).To(HaveField("DeletionTimestamp", BeNil()))

	network.Open.Store(false)
	network.Silent.Store(false)
	await[*corev1.Pod](s.inSuper, "held")
	await[*corev1.Pod](s.inSuper, "later")
}

// It is not parallel, as it changes the network of all.
func TestNoDNSOrCustomCopyStartsWhereNetworkPoliciesAreNotEnforced(t *testing.T) {
	const group, plural = "isolation.example.com", "databases"
	database, admin := customType{group + "/v1", "Database"}, newSpace(t, hardened).inSuper
	customCRD.create(admin, plural+"."+group, `spec: {group: `+group+`, scope: Namespaced, names: {plural: `+plural+`, kind: Database},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`)
	admin.create(&rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: group},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{group}, Resources: []string{plural}, Verbs: []string{rbacv1.VerbAll}}},
	}, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: group}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: group},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: installed.Namespace, Name: "nested-syncer"}},
	})
	own := ownTenant(t, infrav1.TenantProfileSpec{CustomKinds: []infrav1.CustomKind{{Name: plural + "." + group, Version: "v1"}}})
	s := newSpace(t, own)
	_, system := netIn(s, metav1.NamespaceSystem)
	dns := mapping.Own("dns")
	database.create(s.inTenant, "before", "spec: {size: 1}")
	s.Eventually(database.field(s.inSuper, "before", "spec", "size")).Should(Equal("1"))

	t.Cleanup(func() {
		network.Open.Store(false)
		s.Eventually(hardened.ready).Should(HaveField("Status", metav1.ConditionTrue))
	})
	network.Open.Store(true)
	s.Eventually(own.ready).Should(notReady(infrav1.NotEnforcedReason, optOut))
	system.remove(await[*appsv1.Deployment](system, dns))
	database.create(s.inTenant, "held", "spec: {size: 1}")
	s.Eventually(s.warnings("held")).Should(ContainElement(ContainSubstring(optOut)))
	database.patch(s.inTenant, "before", "spec: {size: 2}")
	s.Eventually(database.field(s.inSuper, "before", "spec", "size")).Should(Equal("2"))
	s.Consistently(absent[*appsv1.Deployment](system, dns), 3*quiet).Should(BeTrue())
	s.Expect(database.absent(s.inSuper, "held")()).To(BeTrue())
	s.Expect(own.ready()).To(notReady(infrav1.NotEnforcedReason, optOut))

	network.Open.Store(false)
	await[*appsv1.Deployment](system, dns)
	s.Eventually(database.field(s.inSuper, "held", "spec", "size")).Should(Equal("1"))
}

func TestNoPodStartsWhileNeighboursWouldCountAsTheInternet(t *testing.T) {
	t.Parallel()
	s := newSpace(t, ownTenant(t, infrav1.TenantProfileSpec{}))
	s.run(s.pod("first"), "203.0.113.5")
	s.inTenant.create(s.pod("second"))
	await[*corev1.Pod](s.inTenant, "second", podRefused("network.internalRanges"))
	s.Expect(absent[*corev1.Pod](s.inSuper, "second")()).To(BeTrue())
	s.changeProfile(func(p *infrav1.TenantProfileSpec) { p.Network.InternalRanges = infrav1.Ranges{"203.0.113.0/24"} })
	await[*corev1.Pod](s.inSuper, "second")
}

// It is not parallel, as every tenant would hear of the target.
func TestNoPodStartsInATargetThatEnforcesNoNetworkPolicy(t *testing.T) {
	lax := newTarget(t, "lax", "10.3.0.0/24", true, "node-1")
	lax.probeExit.Store(3)
	s := newSpace(t, ownTenant(t, infrav1.TenantProfileSpec{Placement: infrav1.PlacementPolicy{Targets: infrav1.TargetPolicy{Names: []string{"lax"}}}}))
	await[*corev1.Node](s.inTenant, "lax.node-1")
	there := s.in(lax).inSuper
	s.inTenant.create(s.placed("held", "target/lax"))
	await[*corev1.Pod](s.inTenant, "held", podWaits(ContainSubstring(optOut)))
	s.Expect(absent[*corev1.Pod](there, "held")()).To(BeTrue())
	lax.probeExit.Store(0)
	await[*corev1.Pod](there, "held")

	t.Log("the finding outlasts the syncer, and a probe that gets no answer")
	lax.probeExit.Store(1)
	s.Expect(running.stop()).To(Succeed())
	s.Expect(running.start()).To(Succeed())
	s.inTenant.create(s.placed("later", "target/lax"))
	await[*corev1.Pod](there, "later")
}

// ingressOf returns a function for Eventually that says how the super cluster's policies treat calls to a pod's copy:
// "open" if none selects it, "closed" if they have no rule, and otherwise "ruled".
func (s *space) ingressOf(name string) func() (string, error) {
	return func() (string, error) {
		pod, err := get[*corev1.Pod](s.inSuper, name)()
		if err != nil {
			return "", err
		}
		var all networkingv1.NetworkPolicyList
		err = s.inSuper.List(s.ctx, &all, client.InNamespace(s.inSuper.namespace))
		state := "open"
		for _, policy := range all.Items {
			selector, _ := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
			if !selector.Matches(labels.Set(pod.Labels)) || !slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) {
				continue
			}
			if len(policy.Spec.Ingress) > 0 {
				return "ruled", err
			}
			state = "closed"
		}
		return state, err
	}
}

func TestAPolicyThatIsNotInEffectAllowsNothing(t *testing.T) {
	t.Parallel()
	denied := &metav1.LabelSelector{MatchLabels: map[string]string{"argocd.argoproj.io/instance": "a"}}
	anyone := []networkingv1.NetworkPolicyIngressRule{{}}
	refusedPeer := []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{{PodSelector: denied}}}}
	full := ownTenant(t, infrav1.TenantProfileSpec{Quota: corev1.ResourceList{"count/networkpolicies.networking.k8s.io": resource.MustParse("0")}})
	for name, c := range map[string]struct {
		in   *tenant
		spec networkingv1.NetworkPolicySpec
	}{
		"a refused peer":              {hardened, networkingv1.NetworkPolicySpec{Ingress: refusedPeer}},
		"a refused subject":           {hardened, networkingv1.NetworkPolicySpec{PodSelector: *denied, Ingress: anyone}},
		"too many rules":              {hardened, networkingv1.NetworkPolicySpec{Ingress: slices.Repeat(anyone, 251)}},
		"over quota":                  {full, networkingv1.NetworkPolicySpec{Ingress: anyone}},
		"refused, and not isolated":   {trusted, networkingv1.NetworkPolicySpec{Ingress: refusedPeer}},
		"a subject, and not isolated": {trusted, networkingv1.NetworkPolicySpec{PodSelector: *denied, Ingress: anyone}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t, c.in)
			old, fresh := s.pod("old"), s.pod("fresh")
			old.Labels, fresh.Labels = denied.MatchLabels, denied.MatchLabels
			s.run(old, "10.0.0.9")
			policy := &networkingv1.NetworkPolicy{ObjectMeta: s.inTenant.named("rules"), Spec: c.spec}
			s.inTenant.create(policy)
			s.Eventually(s.ingressOf("old")).Should(Equal("closed"))
			s.inTenant.create(fresh)
			await[*corev1.Pod](s.inSuper, "fresh")
			s.Expect(s.ingressOf("fresh")()).To(Equal("closed"))
			s.inTenant.remove(policy)
			s.Eventually(s.ingressOf("old")).Should(BeElementOf("open", "ruled"))
		})
	}
	for _, in := range []*tenant{hardened, trusted} {
		t.Run("a refused change in "+in.Name, func(t *testing.T) {
			s := newSpace(t, in)
			s.inTenant.create(&networkingv1.NetworkPolicy{ObjectMeta: s.inTenant.named("rules"), Spec: networkingv1.NetworkPolicySpec{Ingress: anyone}})
			await[*networkingv1.NetworkPolicy](s.inSuper, "rules")
			s.run(s.pod("web"), "10.0.0.9")
			change(s.inTenant, "rules", func(p *networkingv1.NetworkPolicy) { p.Spec.Ingress = refusedPeer })
			s.Eventually(s.ingressOf("web")).Should(Equal("closed"))
			change(s.inTenant, "rules", func(p *networkingv1.NetworkPolicy) { p.Spec.Ingress = anyone })
			s.Eventually(s.ingressOf("web")).Should(Equal("ruled"))
		})
	}
}

func TestAPolicyReachesAPodWhoseChangeIsRefused(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	s.run(s.pod("web"), "10.0.0.9")
	name := metav1.ObjectMeta{Name: s.inSuper.namespace}
	s.inSuper.create(&registrationv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: registrationv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &registrationv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.inSuper.namespace}},
			ResourceRules: []registrationv1.NamedRuleWithOperations{{RuleWithOperations: registrationv1.RuleWithOperations{
				Operations: []registrationv1.OperationType{registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}}},
		},
		Validations: []registrationv1.Validation{{Expression: "object.spec.containers[0].image != 'unsigned'", Message: denial}},
	}}, &registrationv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: registrationv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name.Name, ValidationActions: []registrationv1.ValidationAction{registrationv1.Deny},
	}})
	unsign := func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = "unsigned" }
	s.Eventually(func() error {
		pod := await[*corev1.Pod](s.inSuper, "web")
		unsign(pod)
		return s.inSuper.Update(s.ctx, pod, client.DryRunAll)
	}).Should(MatchError(ContainSubstring(denial)))
	change(s.inTenant, "web", unsign)
	s.Eventually(s.warnings("web")).Should(ContainElement(ContainSubstring(denial)))

	s.inTenant.create(&networkingv1.NetworkPolicy{ObjectMeta: s.inTenant.named("deny-all")})
	s.Eventually(s.ingressOf("web")).Should(Equal("closed"))
}

func TestATenantCannotSetTheLabelsByWhichPoliciesPickPods(t *testing.T) {
	t.Parallel()
	for _, in := range []*tenant{hardened, trusted} {
		s, forged := newSpace(t, in), map[string]string{"app": "web"}
		ours := []string{keys.IngressPolicySelected, keys.EgressPolicySelected, keys.IPBlockPrefix + "a", keys.NetworkProbe, keys.Component}
		for _, key := range ours {
			forged[key] = "true"
		}
		made := s.pod("made")
		made.Labels = forged
		s.inTenant.create(made)
		s.run(s.pod("changed"), "10.0.0.9")
		change(s.inTenant, "changed", func(pod *corev1.Pod) { pod.Labels = forged })
		for _, name := range []string{"made", "changed"} {
			copied := await[*corev1.Pod](s.inSuper, name, HaveField("Labels", HaveKeyWithValue("app", "web")))
			s.Expect(copied.Labels).NotTo(HaveKey(BeElementOf(ours)))
		}
	}
}

func TestAnIPBlockPicksTheTenantsPodsByTheirAddresses(t *testing.T) {
	t.Parallel()
	s, other := newSpace(t, hardened), newSpace(t, hardened)
	other.run(other.pod("inside"), "10.7.0.1")
	other.run(other.pod("excepted"), "10.7.1.1")
	policy := &networkingv1.NetworkPolicy{ObjectMeta: s.inTenant.named("block"), Spec: networkingv1.NetworkPolicySpec{
		Ingress: []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{{
			IPBlock: &networkingv1.IPBlock{CIDR: "10.7.0.0/16", Except: []string{"10.7.1.0/24"}},
		}}}},
	}}
	s.inTenant.create(policy)
	from := await[*networkingv1.NetworkPolicy](s.inSuper, "block", HaveField("Spec.Ingress", ConsistOf(HaveField("From", HaveLen(1))))).Spec.Ingress[0].From[0]
	s.Expect(from.NamespaceSelector.MatchLabels).To(HaveKeyWithValue(keys.Tenant, hardened.ID))
	picked := func() ([]corev1.Pod, error) {
		var pods corev1.PodList
		err := s.inSuper.List(s.ctx, &pods, client.MatchingLabels(from.PodSelector.MatchLabels))
		return pods.Items, err
	}
	other.run(other.pod("later"), "10.7.0.2")
	s.Eventually(picked).Should(ConsistOf(HaveField("Name", "inside"), HaveField("Name", "later")))
	s.inTenant.remove(policy)
	s.Eventually(picked).Should(BeEmpty())
}
