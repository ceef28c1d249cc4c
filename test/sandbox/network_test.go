//go:build e2e && linux

package sandbox_test

import (
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// server is a pod on node-2 that answers with its name, behind a Service. It takes the name and the Service's labels.
const server = `
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s}}
spec:
  nodeName: node-2
  securityContext: {runAsUser: 4321, seccompProfile: {type: RuntimeDefault}}
  containers:
  - {name: main, image: "` + agnhost + `", args: [serve-hostname], securityContext: {readOnlyRootFilesystem: true}}
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s, labels: {%[2]s}}
spec:
  type: NodePort
  selector: {app: %[1]s}
  ports: [{port: 6443, targetPort: 9376}]
`

func TestServicesAnswerExecAndPods(t *testing.T) {
	g := up(t)
	apply(g, server, "web", "")
	g.Eventually(field("pod/web", ".status.podIP")).ShouldNot(BeEmpty())
	get := func(object, path string) string {
		value, err := field(object, path)()
		g.Expect(err).NotTo(HaveOccurred())
		return value
	}
	nodePort := get("service/web", ".spec.ports[0].nodePort")

	for _, address := range []string{
		get("pod/web", ".status.podIP") + ":9376",
		get("service/web", ".spec.clusterIP") + ":6443",
		topology.Nodes[0].IP.String() + ":" + nodePort,
		topology.Nodes[1].IP.String() + ":" + nodePort,
		"web.default.svc:6443",
		"web.default.svc." + domain + ":6443",
	} {
		g.Eventually(inside).WithArguments("curl", "-sS", "--max-time", "5", address).Should(Equal("web"), address)
	}

	apply(g, `
apiVersion: v1
kind: Pod
metadata: {name: client}
spec:
  nodeName: node-1
  restartPolicy: Never
  containers: [{name: main, image: "%s", command: [curl, -sS, --max-time, "30", "web:6443"]}]`, agnhost)
	g.Expect(logOf(g, "client")).To(Equal("web"))
}

func TestNoRouteLeadsOut(t *testing.T) {
	g := up(t)
	routes, err := inside("ip", "-4", "route", "show")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(strings.Split(routes, "\n")).To(HaveEach(MatchRegexp(`^10\.\S+/(16|22|24) .*dev (target-\d-)?br0`)))

	links, err := inside("ip", "-oneline", "link", "show", "up")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(strings.Split(links, "\n")).To(HaveEach(MatchRegexp(`^\d+: (lo|(target-\d-)?(br0|node-\d@if\d+)):`)))
}

func TestTheNodesResolverDeniesEveryName(t *testing.T) {
	g := up(t)
	apply(g, `
apiVersion: v1
kind: Pod
metadata: {name: resolver}
spec:
  dnsPolicy: Default
  restartPolicy: Never
  containers: [{name: main, image: "%s", command: [dig, nothing.invalid]}]`, agnhost)
	g.Expect(logOf(g, "resolver")).To(And(ContainSubstring("NXDOMAIN"), ContainSubstring("SERVER: "+topology.Hub.String())))
}

func TestHostLoopback(t *testing.T) {
	g := up(t)
	g.Expect(output(exec.Command(filepath.Join(dir.Tools(), "kubectl"), "--kubeconfig", dir.HostKubeconfig(),
		"get", "--raw", "/readyz"))).To(Equal("ok"))

	apply(g, server, "tenant", keys.Component+": apiserver")
	var address string
	annotation := field("service/tenant", ".metadata.annotations."+strings.ReplaceAll(keys.AlternateEndpoints, ".", `\.`))
	g.Eventually(func(g Gomega) {
		url, err := annotation()
		g.Expect(url, err).To(HavePrefix("https://127.0.0.1:"))
		address = strings.TrimPrefix(url, "https://")
	}).Should(Succeed())
	g.Eventually(func() ([]byte, error) {
		response, err := (&http.Client{Timeout: 5 * time.Second}).Get("http://" + address)
		if err != nil {
			return nil, err
		}
		defer func() { _ = response.Body.Close() }()
		return io.ReadAll(response.Body)
	}).Should(BeEquivalentTo("tenant"))

	g.Expect(kubectl("delete", "service", "tenant")).To(ContainSubstring("deleted"))
	g.Eventually(func() error {
		freed, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		return freed.Close()
	}).Should(Succeed())
}
