package integration

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// netTyped returns a Service with a selector. A load balancer has a health check port.
func netTyped(in side, name string, kind corev1.ServiceType) *corev1.Service {
	service := netService(in, name)
	service.Spec.Selector = map[string]string{"app": "web"}
	netRetype(service, kind)
	return service
}

func netRetype(service *corev1.Service, kind corev1.ServiceType) {
	service.Spec.Type, service.Spec.ExternalName = kind, ""
	switch kind {
	case corev1.ServiceTypeExternalName:
		service.Spec.ExternalName = "example.com"
	case corev1.ServiceTypeLoadBalancer:
		service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	}
}

// netAgree waits for the copy to be adopted with the very spec that the tenant was given, and returns it.
func netAgree(s *space, service *corev1.Service) *corev1.Service {
	s.THelper()
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		s.Eventually(absent[*corev1.Service](s.inSuper, service.Name)).Should(BeTrue())
		return nil
	}
	copied := await[*corev1.Service](s.inSuper, service.Name, HaveField("Spec", service.Spec),
		HaveField("Annotations", And(HaveKeyWithValue(keys.UID, string(service.UID)), Not(HaveKey(keys.ReservedAt)))))
	s.Expect(get[*corev1.Service](s.inTenant, service.Name)()).To(HaveField("Spec", service.Spec))
	return copied
}

func netAgeReservation(s *space, name string) {
	s.THelper()
	change(s.inSuper, name, func(copied *corev1.Service) {
		s.Expect(copied.Annotations).To(HaveKey(keys.ReservedAt))
		copied.Annotations[keys.ReservedAt] = time.Now().Add(-time.Hour).Format(time.RFC3339)
	})
}

// netWrites returns a function that lists the syncer's writes to the space's Services in the super cluster.
func netWrites(s *space) func() []string {
	return func() (writes []string) {
		for _, write := range running.superWrites() {
			if strings.Contains(write, s.inSuper.namespace+"/services") {
				writes = append(writes, write)
			}
		}
		return writes
	}
}

func netTaken(field string) OmegaMatcher {
	return And(MatchError(apierrors.IsInvalid, "IsInvalid"), MatchError(ContainSubstring(field)), MatchError(ContainSubstring("already allocated")))
}

func TestServiceHasTheSuperClustersAllocationThroughEveryTypeChange(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	types := []corev1.ServiceType{
		corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeExternalName,
	}
	for _, from := range types {
		for _, to := range types {
			service := netTyped(s.inTenant, strings.ToLower(string(from+"-"+to)), from)
			s.inTenant.create(service)
			netAgree(s, service)
			service = change(s.inTenant, service.Name, func(service *corev1.Service) { netRetype(service, to) })
			netAgree(s, service)
			s.Expect(service.Spec.HealthCheckNodePort != 0).To(Equal(to == corev1.ServiceTypeLoadBalancer), service.Name)
			s.inTenant.remove(service)
			s.Eventually(absent[*corev1.Service](s.inSuper, service.Name)).Should(BeTrue())
		}
	}
}

func TestServiceShapes(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	headless, bare, generated := netTyped(s.inTenant, "headless", corev1.ServiceTypeClusterIP), netService(s.inTenant, "bare"), netService(s.inTenant, "")
	headless.Spec.ClusterIP, bare.Spec.ClusterIP, generated.GenerateName = corev1.ClusterIPNone, corev1.ClusterIPNone, "web-"
	dual := netService(s.inTenant, "dual")
	dual.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack)
	for _, service := range []*corev1.Service{headless, bare, generated, dual, netService(s.inTenant, "selectorless")} {
		s.inTenant.create(service)
		netAgree(s, service)
	}
	s.Expect(generated.Name).To(HavePrefix("web-"))

	// The super cluster has one family.
	dual = netService(s.inTenant, "both")
	dual.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
	s.Expect(s.inTenant.Create(s.ctx, dual)).To(MatchError(ContainSubstring("spec.ipFamilyPolicy")))
	s.Expect(absent[*corev1.Service](s.inSuper, "both")()).To(BeTrue())
}

func TestServiceKeepsItsAllocationWhenReplacedAndSettles(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	first := netTyped(s.inTenant, "web", corev1.ServiceTypeNodePort)
	s.inTenant.create(first)
	netAgree(s, first)
	second := netTyped(s.inTenant, "web", corev1.ServiceTypeNodePort)
	second.ResourceVersion, second.Spec.Ports = first.ResourceVersion, append(second.Spec.Ports, corev1.ServicePort{Name: "more", Port: 81})
	s.Expect(s.inTenant.Update(s.ctx, second)).To(Succeed())
	s.Expect(second.Spec).To(And(HaveField("ClusterIP", first.Spec.ClusterIP), HaveField("Ports", ContainElement(first.Spec.Ports[0]))))
	netAgree(s, second)

	s.Consistently(netWrites(s)).Should(Equal(netWrites(s)()))
	s.Expect(get[*corev1.Service](s.inTenant, "web")()).To(HaveField("ResourceVersion", second.ResourceVersion))
}

func TestServiceIsRefusedWhatIsTakenInTheSuperCluster(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	other := netTyped(s.inSuper, "other", corev1.ServiceTypeNodePort)
	s.inSuper.create(other)

	service := netService(s.inTenant, "web")
	service.Spec.ClusterIP = other.Spec.ClusterIP
	s.Expect(s.inTenant.Create(s.ctx, service)).To(netTaken("spec.clusterIP"))
	service = netTyped(s.inTenant, "web", corev1.ServiceTypeLoadBalancer)
	service.Spec.Ports[0].NodePort = other.Spec.Ports[0].NodePort
	s.Expect(s.inTenant.Create(s.ctx, service)).To(netTaken("nodePort"))
	s.Expect(s.inTenant.Create(s.ctx, netService(s.inTenant, "other"))).To(MatchError(ContainSubstring("is taken in the super cluster")))

	service.Spec.Ports[0].NodePort = 0
	s.inTenant.create(service)
	changed := service.DeepCopy()
	changed.Spec.Ports[0].NodePort = other.Spec.Ports[0].NodePort
	s.Expect(s.inTenant.Update(s.ctx, changed)).To(netTaken("nodePort"))
	netAgree(s, service)
}

func TestServiceThatExistsIsNotDisturbedByASecondCreate(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	for _, kind := range []corev1.ServiceType{corev1.ServiceTypeNodePort, corev1.ServiceTypeExternalName} {
		service := netTyped(s.inTenant, strings.ToLower(string(kind)), kind)
		s.inTenant.create(service)
		before := netAgree(s, service)
		s.Expect(s.inTenant.Create(s.ctx, netService(s.inTenant, service.Name))).To(MatchError(apierrors.IsAlreadyExists, "IsAlreadyExists"))
		s.Expect(netAgree(s, service)).To(Equal(before))
	}
}

func TestServiceDryRunsAndFailedRequestsLeakNothing(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	s.Expect(s.inTenant.Create(s.ctx, netTyped(s.inTenant, "dry", corev1.ServiceTypeNodePort), client.DryRunAll)).To(Succeed())
	s.Expect(absent[*corev1.Service](s.inSuper, "dry")()).To(BeTrue())

	// Finalizers stay in the tenant, so only the tenant finds fault with this one.
	invalid := []string{"not a name"}
	failed := netTyped(s.inTenant, "failed", corev1.ServiceTypeNodePort)
	failed.Finalizers = invalid
	s.Expect(s.inTenant.Create(s.ctx, failed)).To(MatchError(ContainSubstring("metadata.finalizers")))
	s.Consistently(get[*corev1.Service](s.inSuper, "failed")).Should(HaveField("Spec.Selector", BeEmpty()))
	netAgeReservation(s, "failed")
	s.Eventually(absent[*corev1.Service](s.inSuper, "failed")).Should(BeTrue())

	service := netTyped(s.inTenant, "web", corev1.ServiceTypeClusterIP)
	s.inTenant.create(service)
	before := netAgree(s, service)
	changed := service.DeepCopy()
	changed.Spec.Type = corev1.ServiceTypeNodePort
	s.Expect(s.inTenant.Update(s.ctx, changed.DeepCopy(), client.DryRunAll)).To(Succeed())
	s.Expect(get[*corev1.Service](s.inSuper, "web")()).To(Equal(before))
	changed.Finalizers = invalid
	s.Expect(s.inTenant.Update(s.ctx, changed)).To(MatchError(ContainSubstring("metadata.finalizers")))
	netAgeReservation(s, "web")
	netAgree(s, service)
}

// Not parallel: another test could be given the address while it is free.
func TestServiceCanBeDeletedAndCreatedAgainAtOnce(t *testing.T) {
	s := newSpace(t, hardened)
	service := netTyped(s.inTenant, "web", corev1.ServiceTypeNodePort)
	s.inTenant.create(service)
	for round := range 10 {
		s.inTenant.remove(service)
		next := netTyped(s.inTenant, "web", corev1.ServiceTypeNodePort)
		if round%2 == 0 {
			next.Spec = service.Spec
		}
		s.inTenant.create(next)
		service = next
	}
	netAgree(s, service)
}

func TestServiceWaitsForTheLoadBalancerOfItsPredecessor(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	service := netTyped(s.inTenant, "web", corev1.ServiceTypeLoadBalancer)
	s.inTenant.create(service)
	netAgree(s, service)
	change(s.inSuper, "web", func(copied *corev1.Service) { copied.Finalizers = []string{"example.com/cleanup"} })
	s.inTenant.remove(service)
	service = netService(s.inTenant, "web")
	s.Expect(s.inTenant.Create(s.ctx, service)).To(MatchError(ContainSubstring("still being removed")))
	change(s.inSuper, "web", func(copied *corev1.Service) { copied.Finalizers = nil })
	s.inTenant.create(service)
	netAgree(s, service)
}

// Not parallel: another test could be given the address while it is free.
func TestServiceCopyComesBackAtItsAddress(t *testing.T) {
	s := newSpace(t, hardened)
	service := netTyped(s.inTenant, "web", corev1.ServiceTypeLoadBalancer)
	s.inTenant.create(service)
	for range 10 {
		s.inSuper.remove(netAgree(s, service))
	}
	netAgree(s, service)
	s.Expect(get[*corev1.Service](s.inTenant, "web")()).To(HaveField("ResourceVersion", service.ResourceVersion))

	_, system := netIn(s, metav1.NamespaceSystem)
	dns := await[*corev1.Service](system, "kube-dns")
	for range 5 {
		system.remove(dns)
		await[*corev1.Service](system, "kube-dns", HaveField("Spec", dns.Spec))
	}
}

func TestServiceLoadBalancerStatusIsSynced(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	service := netTyped(s.inTenant, "web", corev1.ServiceTypeLoadBalancer)
	s.inTenant.create(service)
	netAgree(s, service)
	serve := func(in side, addresses ...corev1.LoadBalancerIngress) {
		change(in, "web", func(service *corev1.Service) { service.Status.LoadBalancer.Ingress = addresses }, "status")
	}
	mine, theirs := corev1.LoadBalancerIngress{Hostname: "mine.example.com"}, corev1.LoadBalancerIngress{Hostname: "theirs.example.com"}
	serve(s.inTenant, mine)
	s.Consistently(get[*corev1.Service](s.inTenant, "web")).Should(HaveField("Status.LoadBalancer.Ingress", ConsistOf(mine)))
	s.Expect(get[*corev1.Service](s.inSuper, "web")()).To(HaveField("Status.LoadBalancer.Ingress", BeEmpty()))
	serve(s.inSuper, theirs)
	await[*corev1.Service](s.inTenant, "web", HaveField("Status.LoadBalancer.Ingress", ConsistOf(theirs)))
	serve(s.inSuper)
	await[*corev1.Service](s.inTenant, "web", HaveField("Status.LoadBalancer.Ingress", BeEmpty()), HaveField("Annotations", BeEmpty()))
}

func TestServiceKeepsALoadBalancerClassThatTheSuperClusterGave(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	service := netTyped(s.inTenant, "web", corev1.ServiceTypeClusterIP)
	s.inTenant.create(service)
	netAgree(s, service)
	// The copy becomes a load balancer as it would under a cloud's webhook, while it is reserved.
	change(s.inSuper, "web", func(copied *corev1.Service) {
		metav1.SetMetaDataAnnotation(&copied.ObjectMeta, keys.ReservedAt, time.Now().Add(time.Hour).Format(time.RFC3339))
		copied.Spec.Type, copied.Spec.LoadBalancerClass = corev1.ServiceTypeLoadBalancer, new("example.com/cloud")
	})
	change(s.inTenant, "web", func(service *corev1.Service) { netRetype(service, corev1.ServiceTypeLoadBalancer) })
	change(s.inTenant, "web", func(service *corev1.Service) { service.Spec.Selector["tier"] = "front" })
	await[*corev1.Service](s.inSuper, "web",
		HaveField("Spec.Selector", HaveKey("tier")), HaveField("Spec.LoadBalancerClass", HaveValue(Equal("example.com/cloud"))))
}

func TestServiceExternalIPsNeedTheProfile(t *testing.T) {
	t.Parallel()
	external := func(s *space) *corev1.Service {
		service := netService(s.inTenant, "web")
		service.Spec.ExternalIPs = []string{"203.0.113.9"}
		return service
	}
	s := newSpace(t, hardened)
	refused := MatchError(ContainSubstring(`spec.externalIPs: profile "default"`))
	s.Expect(s.inTenant.Create(s.ctx, external(s))).To(refused)
	s.inTenant.create(netService(s.inTenant, "web"))
	s.Expect(s.inTenant.Update(s.ctx, external(s))).To(refused)

	s = newSpace(t, trusted)
	service := external(s)
	s.inTenant.create(service)
	netAgree(s, service)
}
