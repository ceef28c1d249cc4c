package retention

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	controlplane "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

// The controller runs with the manager's rights and cache. The tests play all other controllers.
var (
	provider *installed.Provider
	running  *Controller
)

func TestMain(m *testing.M) {
	installed.Suite{
		Cache: controlplane.Options{OwnNamespace: installed.Namespace}.Cache,
		Setup: func(ctx context.Context, p *installed.Provider, mgr ctrl.Manager) error {
			provider = p
			running = &Controller{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Namespace: installed.Namespace, Clock: clock.RealClock{}, Concurrency: 4}
			return running.SetupWithManager(ctx, mgr)
		},
	}.Main(m)
}

// fixture is a namespace with at most one tenant, called demo.
type fixture struct {
	*WithT
	client.Client
	ctx       context.Context
	namespace string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{WithT: NewWithT(t), Client: provider.Admin, ctx: t.Context(), namespace: "test-" + rand.String(8)}
	f.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.namespace, Labels: map[string]string{"team": "blue"}}})
	return f
}

func (f *fixture) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.namespace, Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: "demo"}}
}

func (f *fixture) create(objects ...client.Object) {
	f.THelper()
	for _, obj := range objects {
		f.Expect(f.Create(f.ctx, obj)).To(Succeed())
	}
}

func (f *fixture) remove(objects ...client.Object) {
	f.THelper()
	for _, obj := range objects {
		f.Expect(client.IgnoreNotFound(f.Delete(f.ctx, obj))).To(Succeed())
	}
}

func (f *fixture) patch(obj client.Object, patch string, args ...any) {
	f.THelper()
	f.Expect(f.Patch(f.ctx, obj, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, patch, args...)))).To(Succeed())
}

// await reads an object into obj until it matches.
func await[T any, P interface {
	*T
	client.Object
}](f *fixture, obj P, matchers ...OmegaMatcher) P {
	f.THelper()
	key := client.ObjectKeyFromObject(obj)
	f.Eventually(func() (P, error) { *obj = *new(T); return obj, f.Get(f.ctx, key, obj) }).Should(And(matchers...))
	return obj
}

func (f *fixture) awaitGone(objects ...client.Object) {
	f.THelper()
	for _, obj := range objects {
		f.Eventually(func() error { return f.Get(f.ctx, client.ObjectKeyFromObject(obj), obj) }).Should(Satisfy(apierrors.IsNotFound), "%T", obj)
	}
}

// demo is a tenant's objects.
type demo struct {
	cluster *clusterv1.Cluster
	nc      *infrav1.NestedCluster
	cp      *controlplanev1.NestedControlPlane
	key     *corev1.Secret
	claim   *corev1.PersistentVolumeClaim
	volume  *corev1.PersistentVolume
}

func (d demo) id() string { return d.nc.Spec.TenantID }

func (d demo) record() *infrav1.DeletedTenantRecord {
	return &infrav1.DeletedTenantRecord{ObjectMeta: metav1.ObjectMeta{Name: d.id()}}
}

func (d demo) deletedTenant() *infrav1.DeletedTenant {
	return &infrav1.DeletedTenant{ObjectMeta: metav1.ObjectMeta{Namespace: d.nc.Namespace, Name: d.id()}}
}

func (d demo) saved() *corev1.Secret {
	key := retained.SavedKey(installed.Namespace, d.id())
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
}

// apply makes a tenant's three objects. With no id it gets its UID.
func (f *fixture) apply(id string, changes ...func(demo)) demo {
	f.THelper()
	d := demo{
		cluster: &clusterv1.Cluster{ObjectMeta: f.meta("demo"), Spec: clusterv1.ClusterSpec{
			InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "NestedCluster", Name: "demo"},
			ControlPlaneRef:   clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: "NestedControlPlane", Name: "demo"},
		}},
		nc: &infrav1.NestedCluster{ObjectMeta: f.meta("demo"), Spec: infrav1.NestedClusterSpec{TenantID: id}},
		cp: &controlplanev1.NestedControlPlane{ObjectMeta: f.meta("demo"), Spec: controlplanev1.NestedControlPlaneSpec{Version: "v1.34.3"}},
	}
	d.cluster.Finalizers = []string{clusterv1.ClusterFinalizer}
	for _, change := range changes {
		change(d)
	}
	f.create(d.cluster, d.nc, d.cp)
	if id == "" {
		f.patch(d.nc, `{"spec": {"tenantID": %q}}`, d.nc.UID)
	}
	return d
}

// start makes a tenant that has served, with a key and a volume, and waits until it is ready for its deletion.
func (f *fixture) start(changes ...func(demo)) demo {
	f.THelper()
	d, ours := f.apply("", changes...), workload.Tenant{Cluster: "demo", ControlPlane: "demo"}
	d.key = &corev1.Secret{ObjectMeta: f.meta("demo-storage-key"), Data: map[string][]byte{"key": []byte("secret"), "id": []byte("0123456789abcdef")}}
	d.volume = newVolume(corev1.PersistentVolumeReclaimDelete)
	d.claim = &corev1.PersistentVolumeClaim{ObjectMeta: f.meta("data-demo-etcd-0"), Spec: corev1.PersistentVolumeClaimSpec{
		VolumeName: d.volume.Name, AccessModes: d.volume.Spec.AccessModes, Resources: corev1.VolumeResourceRequirements{Requests: d.volume.Spec.Capacity},
	}}
	d.key.Labels, d.claim.Labels = ours.Labels(""), ours.Labels(names.Etcd)
	f.create(d.key, d.claim)
	d.volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: f.namespace, Name: d.claim.Name, UID: d.claim.UID}
	f.create(d.volume)
	f.serve(d)
	await(f, d.claim, haveFinalizer)
	await(f, d.saved(), saves(HaveField("Secrets", HaveKey(d.key.Name))))
	return d
}

func (f *fixture) serve(d demo) {
	f.THelper()
	await(f, d.cp, haveFinalizer)
	initialized := client.RawPatch(types.MergePatchType, []byte(`{"status": {"initialization": {"controlPlaneInitialized": true}}}`))
	f.Expect(f.Status().Patch(f.ctx, d.cp, initialized)).To(Succeed())
}

// end deletes the Cluster, and then the rest as the other controllers would.
func (f *fixture) end(d demo) {
	f.THelper()
	f.remove(d.cluster)
	await(f, d.nc, Not(haveFinalizer))
	f.remove(d.cp, d.nc)
	// As the manager does, past the policy that guards it.
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: f.meta("data-demo-etcd-0")}
	f.Expect(client.IgnoreNotFound(f.as("manager").Delete(f.ctx, claim))).To(Succeed())
	f.remove(&corev1.Secret{ObjectMeta: f.meta("demo-storage-key")})
	f.awaitGone(d.cp, d.nc, claim)
	f.patch(d.cluster, `{"metadata": {"finalizers": null}}`)
}

func (f *fixture) as(program string) client.Client {
	c, err := client.New(provider.As(program), client.Options{Scheme: f.Scheme(), Mapper: f.RESTMapper()})
	f.Expect(err).NotTo(HaveOccurred())
	return c
}

func newVolume(policy corev1.PersistentVolumeReclaimPolicy) *corev1.PersistentVolume {
	name := "disk-" + rand.String(8)
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disks.example.com", VolumeHandle: name}},
		Capacity:                      corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
		AccessModes:                   []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		PersistentVolumeReclaimPolicy: policy,
	}}
}

var (
	haveFinalizer = HaveField("Finalizers", ContainElement(keys.RetentionFinalizer))
	beRetained    = HaveField("Spec.PersistentVolumeReclaimPolicy", corev1.PersistentVolumeReclaimRetain)
	beFreed       = And(HaveField("Spec.PersistentVolumeReclaimPolicy", corev1.PersistentVolumeReclaimDelete), HaveField("Labels", BeEmpty()))
	beAccepted    = HaveField("Status.TenantIDClaim.Phase", infrav1.TenantIDAccepted)
)

func beRefused(text string) OmegaMatcher {
	return HaveField("Status.TenantIDClaim", And(HaveField("Phase", infrav1.TenantIDRefused), HaveField("Message", ContainSubstring(text))))
}

func saves(matcher OmegaMatcher) OmegaMatcher { return WithTransform(retained.ReadSaved, matcher) }
