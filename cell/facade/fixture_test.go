package facade

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

// fixture is a Facade between a client like the kubelet's and a node that the test plays.
type fixture struct {
	*WithT
	*kubernetes.Clientset
	facade *Facade
	node   *http.ServeMux
}

func newFixture(t *testing.T, gpus int64) *fixture {
	f := &fixture{WithT: NewWithT(t), node: http.NewServeMux()}
	f.SetDefaultEventuallyTimeout(time.Minute)
	f.facade = New(f, gpus)
	server := httptest.NewServer(f.facade)
	t.Cleanup(server.Close)
	f.Clientset = kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{
		ContentType: runtime.ContentTypeProtobuf, AcceptContentTypes: runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON,
	}})
	return f
}

// started returns a fixture whose view has the pod.
func started(t *testing.T) *fixture {
	f := newFixture(t, 0)
	f.push(link.Update{Whole: true, Pod: thePod()})
	return f
}

func (f *fixture) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	f.node.ServeHTTP(w, r)
	return w.Result(), nil
}

func (f *fixture) offer(u link.Update) (code int) {
	body, err := json.Marshal(u)
	f.Expect(err).NotTo(HaveOccurred())
	w := httptest.NewRecorder()
	hide := func(s *corev1.Service) bool { return s.Spec.ClusterIP == hiddenIP }
	f.facade.View(hide).ServeHTTP(w, httptest.NewRequest(http.MethodPut, link.ViewPath, bytes.NewReader(body)))
	return w.Code
}

func (f *fixture) push(u link.Update) { f.Expect(f.offer(u)).To(Equal(http.StatusOK)) }

const hiddenIP = "10.0.0.99"

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "ns", Name: name} }

func thePod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "pod", UID: "uid"},
		Spec: corev1.PodSpec{NodeName: "cells", ServiceAccountName: "account", Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("2Gi")}},
		}}},
	}
}

// errOf drops the empty object that a client returns with its error.
func errOf(_ runtime.Object, err error) error { return err }
