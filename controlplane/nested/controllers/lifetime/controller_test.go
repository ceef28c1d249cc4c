package lifetime

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// The clients are fakes, as a real cache cannot be held behind its API server.
func TestWhenAnExpiredClusterIsDeleted(t *testing.T) {
	scheme, created := runtime.NewScheme(), metav1.Unix(1000, 0)
	kinds := runtime.NewSchemeBuilder(v1alpha1.AddToScheme, infrav1.AddToScheme, clusterv1.AddToScheme)
	NewWithT(t).Expect(kinds.AddToScheme(scheme)).To(Succeed())
	for name, c := range map[string]struct {
		liveTTL                                        int32
		retain, marked, paused, protected, wantDeleted bool
	}{
		"expired":                {liveTTL: 1, wantDeleted: true},
		"extended a moment ago":  {liveTTL: 3600},
		"paused":                 {liveTTL: 1, paused: true},
		"still protected":        {liveTTL: 1, protected: true},
		"volumes not yet marked": {liveTTL: 1, retain: true},
		"volumes marked":         {liveTTL: 1, retain: true, marked: true, wantDeleted: true},
	} {
		t.Run(name, func(t *testing.T) {
			g, meta := NewWithT(t), metav1.ObjectMeta{Namespace: "team", Name: "demo", CreationTimestamp: created}
			cluster, nested, cp := &clusterv1.Cluster{ObjectMeta: meta}, &infrav1.NestedCluster{ObjectMeta: meta}, &v1alpha1.NestedControlPlane{ObjectMeta: meta}
			cluster.Spec.Paused = &c.paused
			cluster.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "NestedCluster", Name: "demo"}
			cp.Finalizers = []string{keys.ControlPlaneFinalizer}
			cp.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: "demo"}}
			cp.Spec.Lifetime.TTLSeconds = 1
			if c.retain {
				cp.Spec.Lifetime.Volumes = v1alpha1.RetainPolicy
			}
			if c.protected {
				cluster.Annotations = map[string]string{keys.Protected: scope.ByControlPlane}
			}
			if c.marked {
				nested.Annotations = map[string]string{keys.RetainVolumes: "true"}
			}
			live := cp.DeepCopy()
			live.Spec.Lifetime.TTLSeconds = c.liveTTL
			r := &Reconciler{Base: reconciler.Base{Events: &events.FakeRecorder{}, Clock: clocktesting.NewFakePassiveClock(created.Add(time.Minute))}}
			r.Client = fake.NewClientBuilder().WithScheme(scheme).WithObjects(cluster, nested, cp).WithStatusSubresource(cp).Build()
			r.Live = fake.NewClientBuilder().WithScheme(scheme).WithObjects(live).Build()

			key := client.ObjectKeyFromObject(cp)
			g.Expect(r.Reconcile(t.Context(), ctrl.Request{NamespacedName: key})).Error().NotTo(HaveOccurred())
			g.Expect(apierrors.IsNotFound(r.Client.Get(t.Context(), key, cluster))).To(Equal(c.wantDeleted))
		})
	}
}
