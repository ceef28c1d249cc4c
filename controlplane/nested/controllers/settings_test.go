package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func TestSettingsReachThePods(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.change(`{images: {registry: "mirror.example:5000/k8s", pullSecrets: [pull]}, featureGates: {B: false, A: true},
		apiServer: {
			extraArgs: [{name: allow-privileged, value: "false"}, {name: external-hostname, value: "$(POD_IP) --x"}],
			placement: {nodeSelector: {pool: planes}, tolerations: [{key: planes, operator: Exists}], spread: Required},
			patch: {metadata: {labels: {team: a, "` + keys.Component + `": other}}, spec: {containers: [{name: apiserver, env: [{name: GOGC, value: "50"}]}]}}}}`)
	f.settle()
	template := f.set(names.APIServer).Spec.Template
	f.Expect(template.Labels).To(And(HaveKeyWithValue("team", "a"), HaveKeyWithValue(keys.Component, names.APIServer)))
	f.Expect(template.Spec).To(And(HaveField("NodeSelector", HaveKey("pool")), HaveField("Tolerations", HaveLen(1)), HaveField("ImagePullSecrets", HaveLen(1)),
		HaveField("Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution", HaveLen(1))))
	server := f.container(names.APIServer)
	f.Expect(server.Env).To(ConsistOf(HaveField("Name", "GOGC"), HaveField("Name", "GOMAXPROCS"),
		HaveField("Name", "POD_IP"), HaveField("Name", "MEMORY_LIMIT_MIB"), HaveField("Name", "GOMEMLIMIT")))
	f.Expect(server.Args).To(And(Not(ContainElement("--allow-privileged=true")),
		ContainElements("--allow-privileged=false", "--external-hostname=$$(POD_IP) --x", "--feature-gates=A=true,B=false")))
	f.Expect(f.container(names.ControllerManager).Args).To(ContainElement("--feature-gates=A=true,B=false"))
	f.Expect(f.container(names.Etcd)).To(And(HaveField("Image", HavePrefix("mirror.example:5000/k8s/etcd:")), HaveField("Args", Not(ContainElement(HavePrefix("--feature-gates"))))))
	f.quiet()
}

func TestABadSettingIsNamedAndBreaksNothing(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	server := f.templateHash(names.APIServer)
	for spec, message := range map[string]string{
		`{audit: null, oidc: null, apiServer: {patch: {spec: {nodeSelecter: {a: b}}}}}`:                                  `unknown field "nodeSelecter"`,
		`{apiServer: null, oidc: null, audit: {policy: "kind: Pod"}}`:                                                    "spec.audit.policy",
		`{apiServer: null, audit: null, oidc: {issuerURL: "https://a.example", clientID: a, certificateAuthority: "x"}}`: "spec.oidc.certificateAuthority",
	} {
		f.change(spec)
		f.Eventually(f.conditions).Should(haveProblem(v1alpha1.ReadyCondition, v1alpha1.ReconcileFailedReason, message))
		f.Expect(f.conditions()).To(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionTrue))
		f.Expect(f.templateHash(names.APIServer)).To(Equal(server))
	}
	f.change("{oidc: null, audit: {policy: 'kind: Pod'}, encryption: {resources: [configmap]}, apiServer: {patch: {spec: 1}}, replicas: 2}")
	f.Eventually(func() *int32 { return f.set(names.APIServer).Spec.Replicas }).Should(HaveValue(BeEquivalentTo(2)), "all else goes on")
	f.change("{audit: null, apiServer: null}")
	f.Eventually(func() []metav1.Condition {
		f.runPods(f.set(names.APIServer))
		f.runPods(f.set(names.ControllerManager))
		return f.conditions()
	}).Should(haveProblem(v1alpha1.ReadyCondition, v1alpha1.ReconcileFailedReason, "no resource configmap;"))
	f.Expect(f.controlPlane().Status.Encryption.Complete).To(ConsistOf("secrets"))
	for _, schedule := range []string{"every day", "TZ=UTC", "0 0 31 2 *"} {
		f.change(`{backup: {schedule: "` + schedule + `", storage: {volume: {claimName: shelf}}}}`)
		f.Eventually(f.conditions).Should(haveCondition(v1alpha1.BackedUpCondition, metav1.ConditionFalse,
			HaveField("ObservedGeneration", f.controlPlane().Generation), HaveField("Message", HavePrefix("spec.backup.schedule: "))))
	}
}

func TestNoControllerManagerElectsBesideOneThatDoesNot(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	shape := func(replicas int32, elects string) OmegaMatcher {
		return And(HaveField("Spec.Replicas", HaveValue(Equal(replicas))), HaveField("Spec.Template.Spec.Containers", ConsistOf(HaveField("Args", ContainElement("--leader-elect="+elects)))))
	}
	for _, step := range []struct {
		spec   string
		want   OmegaMatcher
		budget bool
	}{{"{replicas: 5}", shape(3, "true"), true}, {"{replicas: 1}", shape(1, "false"), false}} {
		f.change(step.spec)
		f.Eventually(func() *appsv1.StatefulSet {
			f.runPods(f.set(names.APIServer))
			return f.set(names.ControllerManager)
		}).Should(shape(1, "true"))
		f.quiet()
		f.Expect(f.set(names.ControllerManager)).To(shape(1, "true"))
		f.Expect(f.conditions()).To(ContainElement(And(HaveField("Type", v1alpha1.ReadyCondition), HaveField("Message", ContainSubstring("to hold a lease")))))
		f.settle()
		f.Expect(f.set(names.ControllerManager)).To(step.want)
		for _, name := range []string{"demo-apiserver", "demo-controller-manager"} {
			f.Eventually(f.absent).WithArguments(name, &policyv1.PodDisruptionBudget{}).ShouldNot(Equal(step.budget))
		}
	}
}

func TestASecondChangeWaitsForThePodThatIsStarting(t *testing.T) {
	f := newFixture(t)
	f.create(withReplicas(2))
	f.settle()
	starting, before := f.startPod(f.set(names.APIServer), 0, corev1.PodStatus{}), f.templateHash(names.APIServer)
	f.Eventually(f.controlPlane).Should(HaveField("Status.ReadyReplicas", HaveValue(BeEquivalentTo(1))))
	f.change("{audit: {}}")
	f.quiet()
	f.Expect(f.templateHash(names.APIServer)).To(Equal(before))
	f.Expect(f.c.Delete(f.ctx, starting)).To(Succeed())
	f.settle()
	f.Expect(f.container(names.APIServer).Args).To(ContainElement("--audit-log-path=-"))
}

func TestANewHostReachesTheCertificateAndRestartsNothing(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	server := f.templateHash(names.APIServer)
	for _, host := range []string{"first.example", "second.example"} {
		f.change("{expose: {ingress: {host: " + host + "}, nodePort: {host: 192.0.2.7}, extraHosts: ['2001:db8::1']}}")
		f.settle()
		f.Expect(get[networkingv1.Ingress](f, "demo-apiserver").Spec.Rules).To(ConsistOf(HaveField("Host", host)))
		for _, name := range []string{host, "192.0.2.7", "2001:db8::1"} {
			f.Expect(f.parse(f.secret("apiserver-certs").Data["tls.crt"]).VerifyHostname(name)).To(Succeed())
		}
		f.Expect(clientcmd.RESTConfigFromKubeConfig(f.secret("kubeconfig").Data["external"])).To(HaveField("Host", "https://"+host+":443"))
	}
	f.Expect(f.templateHash(names.APIServer)).To(Equal(server))
	f.quiet()

	f.change("{expose: {nodePort: {port: 80}}}")
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.ExposedCondition, v1alpha1.ReconcileFailedReason, "nodePort"))
	f.Expect(f.conditions()).To(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionTrue))

	f.change("{expose: null}")
	f.settle()
	f.Expect(get[corev1.Service](f, "demo-apiserver").Spec.Type).To(Equal(corev1.ServiceTypeClusterIP))
	f.Expect(f.absent("demo-apiserver", &networkingv1.Ingress{})).To(BeTrue())
	f.Expect(f.secret("kubeconfig").Data).NotTo(HaveKey("external"))
}

func TestTheWakerIsToldTheAPIServersAudiences(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	f.change("{sleep: {afterIdleSeconds: 3600}}")
	audiences := func() string { return string(f.secret("waker-certs").Data["audiences"]) }
	f.Eventually(audiences).Should(Equal("https://kubernetes.default.svc.cluster.local"))
	f.change(`{apiServer: {extraArgs: [{name: api-audiences, value: "a,b"}]}}`)
	f.Eventually(audiences).Should(Equal("a\nb"))
}
