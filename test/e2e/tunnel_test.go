//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

func (s *space) setTunnelPartition(method string) {
	s.THelper()
	request, err := http.NewRequest(method, "http://"+topology.CloudControl.String()+topology.TunnelPartitionPath, nil)
	s.Expect(err).NotTo(HaveOccurred())
	response, err := http.DefaultClient.Do(request)
	s.Expect(response, err).To(HaveHTTPStatus(http.StatusOK))
	s.Expect(response.Body.Close()).To(Succeed())
}

func (s *space) hostname(from, to string) func() (string, error) {
	return s.sh(from, curl+"http://"+to+"."+s.namespace+"/hostname")
}

// answering is a script that prints the URLs that answer, of those that it tries at once.
func answering(urls ...string) (script string) {
	for _, url := range urls {
		script += fmt.Sprintf("(curl -ks --max-time 4 -o /dev/null %s && echo %[1]s) & ", url)
	}
	return script + "wait"
}

func TestAPrivateClustersCellCallsAndIsCalledThroughItsTunnel(t *testing.T) {
	t.Parallel()
	red, blue := sharedTenants(t)
	s, other := newSpace(t, red), newSpace(t, blue)
	tunnelled, near, neighbour := s.classPod("tunnel", "far", agnhost, "/agnhost netexec --udp-port 8081"), s.pod("near", agnhost, webServer), other.pod("neighbour", agnhost, webServer)
	tunnelled.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "echo", ContainerPort: 8081, Protocol: corev1.ProtocolUDP}}
	s.serve(tunnelled)
	s.serve(near)
	other.serve(neighbour)
	s.create(&corev1.Service{ObjectMeta: s.named("echo"), Spec: corev1.ServiceSpec{
		Selector: tunnelled.Labels, Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolUDP, Port: 7, TargetPort: intstr.FromString("echo")}},
	}})
	for _, from := range []string{"far", "near"} {
		for _, to := range []string{"far", "near"} {
			s.Eventually(s.hostname(from, to)).Should(Equal(to), "from %s", from)
		}
	}
	s.Eventually(s.sh("near", "echo hostname | nc -u -w 1 echo."+s.namespace+" 7")).Should(Equal("far"))
	s.Expect(s.sh("far", "cd /var/run/secrets/kubernetes.io/serviceaccount && "+curl+
		`--cacert ca.crt --header "Authorization: Bearer $(cat token)" https://kubernetes.default/api/v1/pods`)()).
		To(ContainSubstring("system:serviceaccount:" + s.namespace + ":default"))

	t.Log("the tenant's API server reaches the pod, which has no TLS to answer it with")
	hook := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}, Webhooks: []admissionv1.ValidatingWebhook{{
		Name: "far.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
		ClientConfig:   admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: s.namespace, Name: "far", Port: new(int32(80))}},
		ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"hook": s.namespace}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
		}},
	}}}
	s.create(hook)
	checked := &corev1.ConfigMap{ObjectMeta: s.named("checked")}
	checked.Labels = hook.Webhooks[0].ObjectSelector.MatchLabels
	s.Eventually(func() error { return s.Create(s.ctx, checked.DeepCopy(), client.DryRunAll) }).Should(MatchError(ContainSubstring("server gave HTTP response")))
	s.Expect(s.Delete(s.ctx, hook)).To(Succeed())

	t.Log("there is no other way in or out, and a neighbour has no way through")
	other.awaitReady(neighbour)
	s.awaitReady(near)
	theirs := &corev1.Service{ObjectMeta: other.named("neighbour")}
	s.Eventually(read(s.ctx, other, theirs)).ShouldNot(BeNil())
	s.Expect(s.sh("far", answering("http://"+near.Status.PodIP+":8080", "http://"+neighbour.Status.PodIP+":8080", "http://"+theirs.Spec.ClusterIP,
		"https://"+topology.KubernetesService.String(), "https://"+topology.APIServer.String()))()).To(BeEmpty())
	var proxySlices discoveryv1.EndpointSliceList
	s.Expect(super.List(s.ctx, &proxySlices, client.InNamespace(s.copyMeta("far").Namespace),
		client.MatchingLabels{discoveryv1.LabelServiceName: "far", discoveryv1.LabelManagedBy: keys.CellSliceManager})).To(Succeed())
	s.Expect(proxySlices.Items).To(HaveLen(1))
	proxyURL := fmt.Sprintf("http://%s:%d", proxySlices.Items[0].Endpoints[0].Addresses[0], *proxySlices.Items[0].Ports[0].Port)
	s.Expect(s.sh("near", answering(proxyURL, "http://"+s.cellOf("far").Status.Instance.PodIP+":8080"))()).To(Equal(proxyURL + "\n"))
	s.Expect(other.sh("neighbour", answering(proxyURL))()).To(BeEmpty())

	s.Expect(s.Delete(s.ctx, tunnelled)).To(Succeed())
	s.Eventually(func() error { _, err := read(s.ctx, super, &proxySlices.Items[0])(); return err }).Should(MatchError(ContainSubstring("not found")))
}

// It is not parallel, as it takes the cell node from all.
func TestATunnelComesBackAndRestartsNothing(t *testing.T) {
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	tunnelled := s.classPod("tunnel", "far", agnhost, webServer)
	s.serve(tunnelled)
	s.serve(s.pod("near", agnhost, webServer))
	bothWays := func() {
		s.THelper()
		s.Eventually(s.hostname("near", "far")).Should(Equal("far"))
		s.Eventually(s.hostname("far", "near")).Should(Equal("near"))
	}
	bothWays()
	s.awaitReady(tunnelled)
	container := tunnelled.Status.ContainerStatuses[0].ContainerID

	// The next leader dials into the break, and the cell still holds the link of the last.
	s.setTunnelPartition(http.MethodDelete)
	defer s.setTunnelPartition(http.MethodPut)
	s.Expect(super.kubectl(s.ctx, "delete", "pod", "-n", providerNamespace, "-l", keys.Leader+"="+names.CellNode)).To(ContainSubstring("deleted"))
	s.Expect(s.hostname("near", "far")()).Error().To(HaveOccurred())
	s.setTunnelPartition(http.MethodPut)
	bothWays()
	s.Expect(read(s.ctx, s, tunnelled)()).To(HaveField("Status.ContainerStatuses", ConsistOf(HaveField("ContainerID", container))))
	s.Expect(vmsOf(s.cellOf("far").Name)()).To(HaveLen(1))
}
