//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/streams"
)

const (
	busybox = "busybox:1.37"
	// agnhost has sh, curl and dig.
	agnhost = "registry.k8s.io/e2e-test-images/agnhost:2.56"
)

// space is one test's namespace in a tenant.
type space struct {
	*WithT
	*tenant
	ctx       context.Context
	namespace string
}

// newSpace makes a namespace of a fresh name.
func newSpace(t testing.TB, in *tenant) *space {
	t.Helper()
	return namedSpace(t, in, "test-"+rand.String(6))
}

// inEachPlacement runs a test in a namespace whose pods run on nodes, and in one whose pods run in cells.
func inEachPlacement(t *testing.T, test func(*testing.T, *space)) {
	t.Parallel()
	_, blue := sharedTenants(t)
	for _, placement := range []string{"super", "cell"} {
		t.Run(placement, func(t *testing.T) {
			t.Parallel()
			s := newSpace(t, blue)
			s.Expect(s.kubectl(s.ctx, "annotate", "namespace", s.namespace, keys.Placement+"="+placement)).To(ContainSubstring("annotated"))
			test(t, s)
			s.Expect(s.allPods()()).To(HaveEach(WithTransform(isInCell, Equal(placement == "cell"))))
		})
	}
}

func isInCell(pod corev1.Pod) bool { return pod.Spec.NodeName == names.CellNode }

// namedSpace makes a namespace that is described on both sides if the test fails, and deleted when it ends.
func namedSpace(t testing.TB, in *tenant, name string) *space {
	t.Helper()
	s := &space{WithT: NewWithT(t), tenant: in, ctx: t.Context(), namespace: name}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	s.Expect(in.Create(s.ctx, namespace)).To(Succeed())
	t.Cleanup(func() {
		if t.Failed() {
			in.show(t, "get", "pods,services,events", "-n", name, "-o", "wide")
			super.show(t, "get", "pods,services,events", "-n", in.mapping.Namespace(name), "-o", "wide")
			showTenants(t, in.meta.Namespace)
		}
		s.Eventually(func() error { return client.IgnoreNotFound(in.Delete(context.Background(), namespace)) }).Should(Succeed())
	})
	// No pod is admitted without it.
	s.Eventually(read(s.ctx, in, &corev1.ServiceAccount{ObjectMeta: s.named("default")})).ShouldNot(BeNil())
	return s
}

// named returns the metadata of an object in the namespace.
func (s *space) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

// copyMeta returns the metadata of an object's copy in the super cluster.
func (s *space) copyMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.mapping.Namespace(s.namespace), Name: name}
}

func (s *space) create(objects ...client.Object) {
	s.THelper()
	for _, obj := range objects {
		s.Expect(s.Create(s.ctx, obj)).To(Succeed())
	}
}

// podSpec has one container, "main", that runs the script and then stays. It can write to /scratch.
func podSpec(image, script string) corev1.PodSpec {
	return corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(1)),
		Containers: []corev1.Container{{
			Name: "main", Image: image, Command: []string{"sh", "-c", script + "\nexec sleep 3600"},
			VolumeMounts: []corev1.VolumeMount{{Name: "scratch", MountPath: "/scratch"}},
		}},
		Volumes: []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
	}
}

// pod returns a pod of podSpec, to be changed and then started.
func (s *space) pod(name, image, script string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: s.named(name), Spec: podSpec(image, script)}
}

// start creates the pod and returns it when it is ready.
func (s *space) start(pod *corev1.Pod) *corev1.Pod {
	s.THelper()
	s.create(pod)
	s.awaitReady(pod)
	return pod
}

func (s *space) awaitReady(pod *corev1.Pod) {
	s.THelper()
	s.Eventually(read(s.ctx, s, pod)).Should(haveCondition("Ready", "True"), "pod %s", pod.Name)
}

// logs returns a function for Eventually.
func (s *space) logs(pod string, options corev1.PodLogOptions) func() (string, error) {
	return func() (string, error) {
		text, err := s.api.CoreV1().Pods(s.namespace).GetLogs(pod, &options).Do(s.ctx).Raw()
		return string(text), err
	}
}

// sh returns a function for Eventually that runs a script in a pod and returns its standard output.
func (s *space) sh(pod, script string) func() (string, error) {
	return func() (string, error) {
		ctx, cancel := context.WithTimeout(s.ctx, waitTimeout)
		defer cancel()
		var stdout, stderr bytes.Buffer
		target := s.url(pod, "exec", &corev1.PodExecOptions{Command: []string{"sh", "-c", script}, Stdout: true, Stderr: true})
		if err := streams.WebSocket.Run(ctx, s.config, target, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr}); err != nil {
			return stdout.String(), fmt.Errorf("%s: %w\n%s", script, err, &stderr)
		}
		return stdout.String(), nil
	}
}

func (s *space) url(pod, subresource string, options runtime.Object) *url.URL {
	return s.api.CoreV1().RESTClient().Get().Namespace(s.namespace).Resource("pods").Name(pod).SubResource(subresource).
		VersionedParams(options, scheme.ParameterCodec).URL()
}
