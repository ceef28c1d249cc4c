package backupschedule

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

func TestARestoreThatTheCacheLacksKeepsItsBackup(t *testing.T) {
	g, scheme := NewWithT(t), runtime.NewScheme()
	g.Expect(v1alpha1.AddToScheme(scheme)).To(Succeed())
	cached := &v1alpha1.NestedControlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "demo"}}
	live := cached.DeepCopy()
	live.Spec.Restore = &v1alpha1.Restore{BackupName: "monday"}
	r := &Reconciler{}
	r.Client = fake.NewClientBuilder().WithScheme(scheme).WithObjects(cached).Build()
	r.Live = fake.NewClientBuilder().WithScheme(scheme).WithObjects(live).Build()

	for name, want := range map[string]bool{"monday": true, "sunday": false} {
		g.Expect(r.awaitsRestore(t.Context(), &v1alpha1.NestedBackup{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name}})).To(Equal(want), name)
	}
}
