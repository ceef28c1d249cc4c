//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/remotecommand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/streams"
)

func TestLogs(t *testing.T) { inEachPlacement(t, testLogs) }

func testLogs(_ *testing.T, s *space) {
	s.create(s.pod("talker", busybox, `
		if [ ! -e /scratch/ran ]; then touch /scratch/ran; echo crashing; exit 1; fi
		echo one; echo two; echo three
		until [ -e /scratch/go-on ]; do sleep 1; done
		echo four`))

	s.Eventually(s.logs("talker", corev1.PodLogOptions{})).Should(Equal("one\ntwo\nthree\n"))
	s.Eventually(s.logs("talker", corev1.PodLogOptions{Previous: true})).Should(Equal("crashing\n"))
	s.Expect(s.logs("talker", corev1.PodLogOptions{LimitBytes: new(int64(3))})()).To(Equal("one"))
	s.Expect(s.kubectl(s.ctx, "logs", "-n", s.namespace, "talker", "--tail=1", "--timestamps")).To(MatchRegexp(`^\d{4}-\S+ three\n$`))

	stream, err := s.api.CoreV1().Pods(s.namespace).GetLogs("talker", &corev1.PodLogOptions{Follow: true}).Stream(s.ctx)
	s.Expect(err).NotTo(HaveOccurred())
	followed := gbytes.BufferReader(stream)
	s.Eventually(followed).Should(gbytes.Say("one\ntwo\nthree\n"))
	s.Eventually(s.sh("talker", "touch /scratch/go-on")).Should(BeEmpty())
	s.Eventually(followed).Should(gbytes.Say("four\n"))
}

func TestStreams(t *testing.T) { inEachPlacement(t, testStreams) }

func testStreams(t *testing.T, s *space) {
	pod := s.pod("target", agnhost, "("+webServer+`) >/dev/null 2>&1 &
		while read -r line; do echo "heard $line"; done`)
	pod.Spec.Containers[0].Stdin = true
	pod.Spec.Containers[0].ReadinessProbe = listensOn(8080)
	s.start(pod)

	for _, p := range streams.Protocols {
		subtest := func(name string, test func(context.Context, *WithT)) {
			t.Run(name+" over "+string(p), func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
				defer cancel()
				test(ctx, NewWithT(t))
			})
		}
		subtest("exec", func(ctx context.Context, g *WithT) {
			var stdout, stderr bytes.Buffer
			target := s.url("target", "exec", &corev1.PodExecOptions{
				Command: []string{"sh", "-c", `tr a-z A-Z; echo "$1" >&2; exit 7`, "sh", "a &b=c"}, Stdin: true, Stdout: true, Stderr: true,
			})
			err := p.Run(ctx, s.config, target, remotecommand.StreamOptions{Stdin: strings.NewReader("shout"), Stdout: &stdout, Stderr: &stderr})
			g.Expect(err).To(MatchError("command terminated with exit code 7"))
			g.Expect(stdout.String()).To(Equal("SHOUT"))
			g.Expect(stderr.String()).To(Equal("a &b=c\n"))
		})
		subtest("attach", func(ctx context.Context, g *WithT) {
			// The input stays open, as its end would detach before the answer comes.
			more, input := io.Pipe()
			defer func() { _ = input.Close() }()
			stdout, ended := gbytes.NewBuffer(), make(chan error, 1)
			target := s.url("target", "attach", &corev1.PodAttachOptions{Stdin: true, Stdout: true})
			stdin := io.MultiReader(strings.NewReader(string(p)+"\n"), more)
			go func() {
				ended <- p.Run(ctx, s.config, target, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout})
			}()
			select {
			case <-stdout.Detect("heard %s\n", p):
			case err := <-ended:
				g.Expect(stdout).To(gbytes.Say("heard %s\n", p), "the stream ended with: %v", err)
			}
		})
		subtest("port-forward", func(ctx context.Context, g *WithT) {
			target := s.url("target", "portforward", &corev1.PodPortForwardOptions{})
			g.Expect(p.Exchange(ctx, s.config, target, 8080, "GET /hostname HTTP/1.0\r\n\r\n")).To(HaveSuffix("\r\n\r\ntarget"))
		})
	}
}

// TestACommandOutlastsARollOfTheAgent is not parallel, as it takes every replica at once.
func TestACommandOutlastsARollOfTheAgent(t *testing.T) {
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	s.start(s.pod("target", busybox, ""))
	stdin, input := io.Pipe()
	defer func() { _ = input.Close() }()
	stdout, ended := gbytes.NewBuffer(), make(chan error, 1)
	target := s.url("target", "exec", &corev1.PodExecOptions{Command: []string{"sh", "-c", "echo begun; read -r word; echo $word; exit 7"}, Stdin: true, Stdout: true})
	go func() {
		ended <- streams.WebSocket.Run(s.ctx, s.config, target, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout})
	}()
	s.Eventually(stdout).Should(gbytes.Say("begun\n"))

	inProvider, agents := client.InNamespace(providerNamespace), client.MatchingLabels{"app.kubernetes.io/name": names.VNAgent}
	s.Expect(super.DeleteAllOf(s.ctx, &corev1.Pod{}, inProvider, agents)).To(Succeed())
	s.Eventually(func(g Gomega) {
		var pods corev1.PodList
		g.Expect(super.List(s.ctx, &pods, inProvider, agents)).To(Succeed())
		old := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil })
		g.Expect(old).To(HaveLen(1), "only the replica with the stream stays")
		g.Expect(super.kubectl(s.ctx, "logs", "-n", providerNamespace, old[0].Name)).To(ContainSubstring("Waiting for open streams"))
	}).Should(Succeed())
	s.Eventually(s.sh("target", "echo served")).Should(Equal("served\n"))

	s.Expect(io.WriteString(input, "ended\n")).Error().NotTo(HaveOccurred())
	s.Eventually(ended).Should(Receive(MatchError("command terminated with exit code 7")))
	s.Expect(stdout).To(gbytes.Say("ended\n"))
}

func TestANodeReportsOnTheTenantsOwnPods(t *testing.T) { inEachPlacement(t, testNodeReports) }

func testNodeReports(_ *testing.T, s *space) {
	pod := s.pod("probed", agnhost, webServer)
	pod.Spec.Containers[0].ReadinessProbe = listensOn(8080)
	s.start(pod)
	get := func(path string) func() (string, error) {
		return func() (string, error) {
			body, err := s.api.CoreV1().RESTClient().Get().Resource("nodes").Name(pod.Spec.NodeName).SubResource("proxy").Suffix(path).
				Param("node", pod.Spec.NodeName).DoRaw(s.ctx)
			return string(body), err
		}
	}
	for _, path := range []string{"pods", "metrics/probes"} {
		s.Eventually(get(path)).Should(And(ContainSubstring(string(pod.UID)), ContainSubstring(`"`+s.namespace+`"`)), path)
		s.Expect(get(path)()).NotTo(Or(ContainSubstring(s.copyMeta("").Namespace), ContainSubstring(providerNamespace), ContainSubstring(keys.Prefix)), path)
	}
	body, err := get("configz")()
	s.Expect(err).To(HaveOccurred())
	s.Expect(body).To(ContainSubstring("is not served"))
}

func listensOn(port int32) *corev1.Probe {
	return &corev1.Probe{PeriodSeconds: 1, ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}}}
}
