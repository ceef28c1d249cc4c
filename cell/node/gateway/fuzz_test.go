package gateway

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

func FuzzStatusPatch(f *testing.F) {
	f.Add([]byte(`{"status": {"podIP": "10.0.0.9", "$setElementOrder/conditions": [{"type": "Ready"}], "conditions": [{"type": "Ready", "$patch": "delete"}]}}`))
	f.Add([]byte(`{"status": {"podIPs": [{"ip": "10.0.0.2"}], "allocatedResources": {"cpu": "1e99999999"}}}`))
	f.Fuzz(func(t *testing.T, patch []byte) {
		s := &Connection{instance: infrav1.CellInstance{PodIP: "10.0.0.2"}}
		before := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady}}}}
		status, err := applyStatusPatch(before.Status, patch)
		if after := (&corev1.Pod{Status: status}); err == nil && s.checkStatus(before, after) == nil {
			capResources(before, after)
			NewWithT(t).Expect(append(status.PodIPs, corev1.PodIP{IP: status.PodIP})).To(HaveEach(HaveField("IP", BeElementOf("", "10.0.0.2"))))
		}
	})
}
