package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/clouds"
)

func TestOneClasssBadCredentialsStopNoOther(t *testing.T) {
	t.Parallel()
	worlds := []*world{newWorldOn(t, clouds.GCE), newWorldOn(t, clouds.AWS), newWorldOn(t, clouds.GCE)}
	for _, bad := range worlds[:2] {
		change(bad, bad.credentials, func(s *corev1.Secret) { s.Data = bad.kind.Credentials(false) })
		named := ContainSubstring("rejects the credentials from the Secret " + bad.name)
		await(bad, bad.class, HaveField("Status.Conditions", ConsistOf(And(HaveField("Status", metav1.ConditionFalse), HaveField("Message", named)))))
		waiting := bad.pod("waiting")
		bad.create(waiting)
		await(bad, waiting, held("CellLaunchFailed", bad.name))

		for _, w := range worlds {
			pod := w.pod("beside-" + bad.name)
			if w != bad {
				w.run(pod)
				w.remove(pod)
				w.Eventually(gone(cellOf(pod))).Should(BeTrue())
			}
		}
		change(bad, bad.credentials, func(s *corev1.Secret) { s.Data = bad.kind.Credentials(true) })
		await(bad, waiting, inPhase(corev1.PodRunning))
	}
}

func TestAPodGetsACustomShapeInGCEAndFailsWithItsVM(t *testing.T) {
	t.Parallel()
	w := newWorldOn(t, clouds.GCE)
	pod := w.pod("odd")
	pod.Spec.Containers[0].Resources.Limits = limits(corev1.ResourceCPU, "5")
	v := w.run(pod)
	await(w, cellOf(pod), HaveField("Status.Launch.Type", "e2-custom-6-3072"), HaveField("Status.Instance.ID", v.ID))
	w.Expect(w.fake.Stop(v.ID)).To(Succeed())
	await(w, pod, inPhase(corev1.PodFailed), HaveField("Status.Reason", "CellLost"))
	w.Expect(w.fake.VMs()).To(ConsistOf(HaveField("Gone", true)))
}

func TestAClassNamesOneCloudForGood(t *testing.T) {
	t.Parallel()
	w := newWorldOn(t, clouds.GCE)
	aws := clouds.AWS.Class("http://127.0.0.1:1", w.name).AWS
	for want, edit := range map[string]func(*infrav1.CellClassSpec){
		"set aws or gce":          func(s *infrav1.CellClassSpec) { s.AWS = aws },
		"the cloud cannot change": func(s *infrav1.CellClassSpec) { s.AWS, s.GCE = aws, nil },
		"must be in the region":   func(s *infrav1.CellClassSpec) { s.GCE.Zones = []string{"europe-west1-b"} },
		"use spec.cloudInit":      func(s *infrav1.CellClassSpec) { s.GCE.Metadata = map[string]string{"user-data": ""} },
	} {
		changed := w.class.DeepCopy()
		edit(&changed.Spec)
		w.Expect(super.Admin.Patch(w.ctx, changed, client.MergeFrom(w.class))).To(MatchError(ContainSubstring(want)))
	}
}
