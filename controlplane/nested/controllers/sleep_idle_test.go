package controllers

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// runIdleWaker runs a waker's pod on loopback, which says that no user has come for an hour.
func (f *fixture) runIdleWaker(t *testing.T) (asked *atomic.Bool) {
	files := f.secret("waker-certs").Data
	cert, err := tls.X509KeyPair(files[corev1.TLSCertKey], files[corev1.TLSPrivateKeyKey])
	f.Expect(err).NotTo(HaveOccurred())
	// The port is fixed, so suites that run at the same time need addresses of their own.
	ip := fmt.Sprintf("127.1.%d.%d", rand.IntN(256), 1+rand.IntN(254))
	listener, err := net.Listen("tcp", net.JoinHostPort(ip, strconv.Itoa(workload.AgentPort)))
	f.Expect(err).NotTo(HaveOccurred())
	asked = &atomic.Bool{}
	server := &httptest.Server{Listener: listener, TLS: &tls.Config{Certificates: []tls.Certificate{cert}}, Config: &http.Server{
		ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			asked.Store(json.NewEncoder(w).Encode(waker.State{Idle: time.Hour}) == nil)
		}),
	}}
	server.StartTLS()
	t.Cleanup(server.Close)

	template := get[appsv1.Deployment](f, f.Name(names.Waker)).Spec.Template
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = f.Namespace, "waker"
	f.Expect(f.c.Create(f.ctx, pod)).To(Succeed())
	pod.Status = *ready.DeepCopy()
	pod.Status.PodIP = ip
	f.Expect(f.c.Status().Update(f.ctx, pod)).To(Succeed())
	return asked
}

func TestAnIdleTenantWithAJobStaysAwake(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	// The suite's API server stands for the tenant's.
	f.Expect(f.c.Create(f.ctx, &batchv1.Job{ObjectMeta: f.meta("report"), Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "app:1"}}},
	}}})).To(Succeed())
	f.change("{sleep: {afterIdleSeconds: 10}}")
	asked := f.runIdleWaker(t)
	f.settle()

	f.Eventually(asked.Load).Should(BeTrue())
	f.Consistently(func() map[string]string { return f.controlPlane().Annotations }, 3*time.Second).ShouldNot(HaveKey(keys.Asleep))
}
