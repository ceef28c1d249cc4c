//go:build e2e

package e2e

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestKubectlCopiesDebugsAndProxies(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	s.start(s.pod("web", busybox, "httpd -p 8080 -h /scratch"))
	kubectl := func(args ...string) (string, error) {
		return s.kubectl(s.ctx, append([]string{"-n", s.namespace}, args...)...)
	}

	content := strings.Repeat("\x00binary\r\n", 20000)
	sent, back := filepath.Join(t.TempDir(), "sent"), filepath.Join(t.TempDir(), "back")
	s.Expect(os.WriteFile(sent, []byte(content), 0o644)).To(Succeed())
	s.Expect(kubectl("cp", sent, "web:/scratch/file")).Error().NotTo(HaveOccurred())
	s.Expect(kubectl("cp", "web:/scratch/file", back)).Error().NotTo(HaveOccurred())
	s.Expect(os.ReadFile(back)).To(BeEquivalentTo(content))

	s.Expect(kubectl("debug", "web", "--image", busybox, "--container=probe", "--target=main", "--profile=baseline", "--", "ps")).Error().NotTo(HaveOccurred())
	s.Eventually(s.logs("web", corev1.PodLogOptions{Container: "probe"})).Should(ContainSubstring("httpd"))

	proxy := exec.CommandContext(s.ctx, "kubectl", "--kubeconfig", s.kubeconfig, "proxy", "--port=0")
	stdout, err := proxy.StdoutPipe()
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(proxy.Start()).To(Succeed())
	t.Cleanup(func() { _ = proxy.Wait() }) // The test's context kills it.
	line, err := bufio.NewReader(stdout).ReadString('\n')
	s.Expect(err).NotTo(HaveOccurred())
	address := strings.TrimSpace(strings.TrimPrefix(line, "Starting to serve on "))
	response, err := http.Get("http://" + address + "/api/v1/namespaces/" + s.namespace + "/pods/web:8080/proxy/file")
	s.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = response.Body.Close() }()
	s.Expect(io.ReadAll(response.Body)).To(BeEquivalentTo(content))
}

// It is not parallel, as it takes a node from the whole tenant.
func TestATenantDrainsItsViewOfANode(t *testing.T) {
	red, blue := sharedTenants(t)
	s := newSpace(t, red)
	selector, template := labelled("web", podSpec(busybox, ""))
	s.create(&appsv1.Deployment{ObjectMeta: s.named("web"), Spec: appsv1.DeploymentSpec{Replicas: new(int32(2)), Selector: selector, Template: template}})
	s.Eventually(s.allPods()).Should(And(HaveLen(2), HaveEach(haveCondition("Ready", "True"))))
	pods, err := s.allPods()()
	s.Expect(err).NotTo(HaveOccurred())
	node := pods[0].Spec.NodeName

	defer func() { s.Expect(s.kubectl(s.ctx, "uncordon", node)).To(ContainSubstring("uncordoned")) }()
	s.Expect(s.kubectl(s.ctx, "drain", node, "--delete-emptydir-data", "--pod-selector=app=web")).To(ContainSubstring("drained"))
	s.Eventually(s.allPods()).Should(And(HaveLen(2), HaveEach(And(haveCondition("Ready", "True"), HaveField("Spec.NodeName", Not(Equal(node)))))))
	for _, other := range []*cluster{super, blue.cluster} {
		s.Expect(other.kubectl(s.ctx, "get", "node", node, "-o", "jsonpath={.spec.unschedulable}")).To(BeEmpty())
	}
}
