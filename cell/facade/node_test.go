package facade

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

// held reports whether a request gets no answer but 503, however long it waits.
func (f *fixture) held(t *testing.T, path string) bool {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	w := httptest.NewRecorder()
	f.facade.ServeHTTP(w, httptest.NewRequestWithContext(ended, http.MethodGet, path, nil))
	return w.Code == http.StatusServiceUnavailable
}

func TestThePodIsHeldUntilTheKubeletCanRunIt(t *testing.T) {
	const pods, nodes = "/api/v1/pods", "/api/v1/nodes"
	f, ctx := newFixture(t, 1), t.Context()
	f.Expect(f.held(t, "/api/v1/services")).To(BeTrue())
	f.push(link.Update{Whole: true, Pod: thePod()})
	f.Expect(f.held(t, "/api/v1/services")).To(BeFalse())

	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "cells"}}
	f.Expect(f.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	f.Expect(errOf(f.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}))).To(Satisfy(apierrors.IsAlreadyExists))
	report := func(allocatable string) {
		patch := []byte(`{"status": {"allocatable": ` + allocatable + `}}`)
		f.Expect(f.CoreV1().Nodes().PatchStatus(ctx, "cells", patch)).Error().NotTo(HaveOccurred())
	}
	for _, short := range []string{
		`{"cpu": "2", "memory": "1Gi", "nvidia.com/gpu": "1"}`,
		`{"ephemeral-storage": "9Gi", "nvidia.com/gpu": "0"}`,
	} {
		report(short)
		f.Expect(f.held(t, nodes)).To(BeTrue(), short)
		f.Expect(f.held(t, pods)).To(BeTrue(), short)
	}

	report(`{"nvidia.com/gpu": "1"}`)
	list, err := f.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	f.Expect(err).NotTo(HaveOccurred())
	allocatable := list.Items[0].Status.Allocatable
	f.Expect([]string{allocatable.Cpu().String(), allocatable.Memory().String()}).To(Equal([]string{"2", "2Gi"}))
	f.Expect(f.held(t, pods)).To(BeTrue())

	f.facade.Release()
	f.push(link.Update{Whole: true})
	f.Expect(f.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=cells"})).
		To(HaveField("Items", ConsistOf(HaveField("Name", "pod"))))
}

func TestAWarmKubeletHasItsNodeAndIsToldOfNothingElse(t *testing.T) {
	f, ctx := newFixture(t, 0), t.Context()
	f.facade.Warm(thePod().Spec.Containers[0].Resources.Requests)
	f.Expect(f.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "cells"}}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	node, err := f.CoreV1().Nodes().PatchStatus(ctx, "cells", []byte(`{"status": {"allocatable": {"memory": "1Gi", "ephemeral-storage": "9Gi"}}}`))
	f.Expect(node.Status.Allocatable.Memory().String(), err).To(Equal("2Gi"))
	f.Expect(f.facade.Admitting()).To(BeClosed())
	f.facade.Release()
	f.Expect([]bool{f.held(t, "/api/v1/pods"), f.held(t, "/api/v1/services")}).To(HaveEach(true))
	f.push(link.Update{Whole: true, Pod: thePod()})
	f.Expect([]bool{f.held(t, "/api/v1/pods"), f.held(t, "/api/v1/services")}).To(HaveEach(false))
}

func TestALeaseIsKept(t *testing.T) {
	f, ctx := started(t), t.Context()
	leases := f.CoordinationV1().Leases("ns")
	f.Expect(errOf(leases.Get(ctx, "cells", metav1.GetOptions{}))).To(Satisfy(apierrors.IsNotFound))
	lease, err := leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: named("cells")}, metav1.CreateOptions{})
	f.Expect(err).NotTo(HaveOccurred())
	lease.Spec.HolderIdentity = ptr.To("kubelet")
	f.Expect(leases.Update(ctx, lease, metav1.UpdateOptions{})).Error().NotTo(HaveOccurred())
	f.Expect(leases.Get(ctx, "cells", metav1.GetOptions{})).To(HaveField("Spec", lease.Spec))
}
