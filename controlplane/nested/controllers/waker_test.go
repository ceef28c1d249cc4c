package controllers

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

// wakerIP is in the status of the waker's pod, as an EndpointSlice cannot have a loopback address. Nothing dials it.
const wakerIP = "192.0.2.10"

// suiteWaker is the real waker on loopback. A test can answer for it about its own tenant.
type suiteWaker struct {
	waker.Waker
	server *httptest.Server
	// standIns holds an http.HandlerFunc by a control plane's UID.
	standIns sync.Map
}

// Suites that run at the same time need addresses of their own.
var theWaker = &suiteWaker{Waker: waker.Waker{Host: fmt.Sprintf("127.1.%d.%d", rand.IntN(256), 1+rand.IntN(254))}}

func (w *suiteWaker) start(ctx context.Context, c client.Client, serving pki.Pair) error {
	authority, err := pki.LoadAuthority(serving, time.Now())
	if err != nil {
		return err
	}
	own, err := authority.Ensure(pki.Pair{}, pki.Leaf{Name: "waker", Hosts: []string{names.Host(names.WakerDeployment, installed.Namespace)}}, time.Now())
	if err != nil {
		return err
	}
	config, err := pki.Mutual(own, serving.Cert)
	if err != nil {
		return err
	}
	w.server = httptest.NewUnstartedServer(w)
	w.server.TLS, w.server.EnableHTTP2 = config, true
	w.server.StartTLS()

	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: installed.Namespace, Name: "waker", Labels: names.WakerLabels()}}
	deployment := &appsv1.Deployment{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: installed.Namespace, Name: names.WakerDeployment}, deployment); err != nil {
		return err
	}
	pod.Spec = deployment.Spec.Template.Spec
	pod.Spec.NodeName = "waker"
	err = c.Create(ctx, pod)
	pod.Status = *ready.DeepCopy()
	pod.Status.PodIP = wakerIP
	return errors.Join(err, c.Status().Update(ctx, pod))
}

func (w *suiteWaker) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, w.server.Listener.Addr().String())
}

func (w *suiteWaker) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	var request waker.Request
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &request)
	r.Body = io.NopCloser(bytes.NewReader(body))
	if standIn, ok := w.standIns.Load(request.Tenant.UID); ok {
		standIn.(http.HandlerFunc)(rw, r)
		return
	}
	w.Waker.ServeHTTP(rw, r)
}

// answerForWaker has a handler take the manager's calls about the fixture's tenant, until undo is called.
func (f *fixture) answerForWaker(handler http.HandlerFunc) (undo func()) {
	uid := f.controlPlane().UID
	theWaker.standIns.Store(uid, handler)
	return func() { theWaker.standIns.Delete(uid) }
}

func (f *fixture) breakWaker() (mend func()) {
	return f.answerForWaker(func(rw http.ResponseWriter, _ *http.Request) {
		http.Error(rw, "broken", http.StatusInternalServerError)
	})
}

// ledToWaker names the Services that lead to the tenant's port of the waker.
func (f *fixture) ledToWaker() (services []string) {
	var list discoveryv1.EndpointSliceList
	f.Expect(f.c.List(f.ctx, &list, client.InNamespace(f.Namespace))).To(Succeed())
	for _, slice := range list.Items {
		f.Expect(slice).To(And(
			HaveField("Endpoints", ConsistOf(HaveField("Addresses", ConsistOf(wakerIP)))),
			HaveField("Ports", ConsistOf(HaveField("Port", HaveValue(Equal(f.controlPlane().Status.WakerPort))))),
		))
		services = append(services, slice.Labels[discoveryv1.LabelServiceName])
	}
	return services
}
