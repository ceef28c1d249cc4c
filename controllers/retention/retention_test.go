package retention

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

func TestATenantComesBackAfterItsNamespaceWasDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	d := f.start(func(d demo) { d.cp.Spec.Etcd.QuotaMiB = 100 })
	await(f, d.nc, HaveField("Status.RetentionSeconds", HaveValue(BeEquivalentTo(72*3600))))

	// The namespace controller may come to the Cluster last.
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.namespace}}
	f.remove(namespace, d.key, d.nc, d.cp)
	f.Eventually(func() error { return f.Delete(f.ctx, d.claim) }).Should(Succeed())
	f.Consistently(func() error { return f.Get(f.ctx, client.ObjectKeyFromObject(d.claim), d.claim) }, "500ms").Should(Succeed())
	f.remove(d.cluster)
	f.awaitGone(d.claim, d.nc, d.cp)
	f.patch(d.cluster, `{"metadata": {"finalizers": null}}`)
	await(f, namespace).Spec.Finalizers = nil
	f.Expect(f.SubResource("finalize").Update(f.ctx, namespace)).To(Succeed())
	f.awaitGone(namespace)

	record := await(f, d.record())
	f.Expect(record.Spec.ExpiresAt.Sub(record.Spec.DeletedAt.Time)).To(Equal(72 * time.Hour))
	f.Expect(record.Spec.NamespaceLabels).To(HaveKeyWithValue("team", "blue"))
	f.Expect(retained.Decode(record.Spec.Manifests)).To(HaveField("ControlPlane.Spec.Etcd.QuotaMiB", BeEquivalentTo(100)))
	await(f, d.saved(), saves(HaveField("Secrets", HaveKeyWithValue(d.key.Name, HaveField("Data", d.key.Data)))))
	await(f, d.volume, beRetained)

	f.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.namespace}})
	await(f, d.deletedTenant(), HaveField("Spec", record.Spec))

	// An attempt that never serves takes nothing with it.
	attempt := f.apply(d.id())
	await(f, attempt.nc, beAccepted, haveFinalizer)
	f.end(attempt)
	await(f, d.record(), HaveField("Spec", record.Spec))
	await(f, d.volume, beRetained)

	back := f.apply(d.id())
	await(f, back.nc, beAccepted)
	await(f, d.claim, HaveField("Spec.VolumeName", d.volume.Name))
	await(f, d.volume, beRetained, HaveField("Spec.ClaimRef", And(HaveField("Name", d.claim.Name), HaveField("UID", BeEmpty()))))
	f.serve(back)
	f.awaitGone(d.record(), d.deletedTenant())
	await(f, d.volume, beFreed)

	f.end(back)
	await(f, d.record(), HaveField("Spec.UID", back.nc.UID))
	await(f, d.volume, beRetained)
}

func TestHowLongDataIsKept(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		seconds *int32
		change  func(demo)
		// want is nil if nothing is kept.
		want OmegaMatcher
	}{
		"the profile's time":   {seconds: new(int32(3600)), want: HaveField("Spec.ExpiresAt.Time", BeTemporally("~", time.Now().Add(time.Hour), 30*time.Minute))},
		"a profile with none":  {seconds: new(int32(0))},
		"until it has expired": {seconds: new(int32(1))},
		"a time to live":       {change: func(d demo) { d.cp.Spec.Lifetime.TTLSeconds = 3600 }},
		"no disk":              {change: func(d demo) { d.cp.Spec.Etcd.Storage.Ephemeral = true }},
		"a purge":              {change: func(d demo) { d.nc.Annotations = map[string]string{keys.Purge: "true"} }},
		"Retain": {
			seconds: new(int32(0)), change: func(d demo) { d.cp.Spec.Lifetime.Volumes = controlplanev1.RetainPolicy },
			want: HaveField("Spec.ExpiresAt", BeZero()),
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.create(&infrav1.TenantProfile{ObjectMeta: metav1.ObjectMeta{Name: f.namespace}, Spec: infrav1.TenantProfileSpec{RetentionSeconds: c.seconds}})
			d := f.start(func(d demo) {
				d.nc.Spec.Profile = f.namespace
				if c.change != nil {
					c.change(d)
				}
			})
			f.end(d)
			if c.want == nil {
				f.awaitGone(d.saved(), d.record(), d.deletedTenant())
				await(f, d.volume, beFreed)
				return
			}
			await(f, d.record(), c.want)
			await(f, d.volume, beRetained)
		})
	}
}

// tenantVolume makes one as the syncer leaves it.
func (f *fixture) tenantVolume(labels, annotations map[string]string) *corev1.PersistentVolume {
	volume := newVolume(corev1.PersistentVolumeReclaimRetain)
	volume.Labels, volume.Annotations = labels, annotations
	volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "demo-default-abcdefghijklmnop", Name: "data"}
	f.create(volume)
	return volume
}

func TestAPurgeFreesEveryVolumeButThoseThatTheirClassRetains(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	d := f.start()
	kept := func() map[string]string {
		return map[string]string{keys.RetainedFor: d.id(), keys.RetainedIn: f.namespace}
	}
	plain := f.tenantVolume(kept(), map[string]string{keys.ReclaimPolicy: "Delete"})
	byClass := f.tenantVolume(kept(), map[string]string{keys.ReclaimPolicy: "Retain"})
	byTenant := f.tenantVolume(map[string]string{keys.Tenant: d.id()}, map[string]string{keys.SuperReclaimPolicy: "Delete"})
	f.end(d)

	// Deleting the copy, as the deletion of its namespace does, asks for nothing. Nor does one in another namespace.
	deletedTenant := await(f, d.deletedTenant())
	forged := &infrav1.DeletedTenant{ObjectMeta: newFixture(t).meta(d.id()), Spec: deletedTenant.Spec}
	forged.Annotations = map[string]string{keys.Purge: "true"}
	f.create(forged)
	f.remove(deletedTenant)
	f.awaitGone(forged)
	await(f, d.deletedTenant(), HaveField("UID", Not(Equal(deletedTenant.UID))))
	// Nor does deleting the record, as the removal of its CRD does.
	f.patch(d.record(), `{"spec": {"expiresAt": null}}`)
	await(f, d.saved(), saves(HaveField("Record.Spec.ExpiresAt", BeZero())))
	record := await(f, d.record())
	f.remove(record)
	await(f, d.record(), HaveField("UID", Not(Equal(record.UID))), HaveField("Spec", record.Spec), HaveField("Status.Purging", BeFalse()))
	await(f, plain, beRetained)

	f.patch(d.deletedTenant(), `{"metadata": {"annotations": {%q: "true"}}}`, keys.Purge)
	f.awaitGone(d.record(), d.deletedTenant(), d.saved())
	for _, volume := range []*corev1.PersistentVolume{d.volume, plain, byTenant} {
		await(f, volume, beFreed, HaveField("Spec.ClaimRef.UID", Not(BeEmpty())))
	}
	await(f, byClass, beRetained)
}

func TestAPurgeReachesTargetsAndWaitsForThoseThatWereUsed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	far, err := apiserver.Start()
	f.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { f.Expect(far.Stop()).To(Succeed()) })
	there := &fixture{WithT: f.WithT, ctx: f.ctx}
	there.Client, err = client.New(far.Config, client.Options{})
	f.Expect(err).NotTo(HaveOccurred())
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{"c": {Server: far.Config.Host, CertificateAuthorityData: far.Config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"u": {ClientCertificateData: far.Config.CertData, ClientKeyData: far.Config.KeyData}},
		Contexts:  map[string]*clientcmdapi.Context{"x": {Cluster: "c", AuthInfo: "u"}}, CurrentContext: "x",
	})
	f.Expect(err).NotTo(HaveOccurred())
	target := &infrav1.Target{ObjectMeta: metav1.ObjectMeta{Name: "far"}, Spec: infrav1.TargetSpec{KubeconfigSecret: "far"}}
	f.create(target, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: installed.Namespace, Name: "far"}, Data: map[string][]byte{targetcluster.SecretKey: kubeconfig}})

	d, peerAddresses := f.start(), targetcluster.PeerAddresses{}
	peerAddresses.SetPods("far", nil)
	at := targetcluster.PeerAddressesKey(mapping.Tenant{Name: "demo", ID: d.id()})
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: at.Namespace, Name: at.Name}, Data: peerAddresses}
	f.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: at.Namespace}}, stored)
	volume := there.tenantVolume(map[string]string{keys.RetainedFor: d.id(), keys.RetainedIn: f.namespace}, map[string]string{keys.ReclaimPolicy: "Delete"})
	f.end(d)

	// It comes back, and is deleted again before the syncer has brought it back to the target.
	f.remove(stored)
	back := f.apply(d.id())
	await(f, back.nc, beAccepted)
	f.serve(back)
	f.awaitGone(d.record())
	f.end(back)
	f.Expect(await(f, d.record()).Spec.Targets).To(ConsistOf("far"))

	f.patch(d.record(), `{"metadata": {"annotations": {%q: "true"}}}`, keys.Purge)
	await(f, d.deletedTenant(), HaveField("Status.Message", ContainSubstring(`the target "far": it does not answer`)))
	await(f, d.volume, beFreed)

	target.Status.Conditions = []metav1.Condition{{Type: infrav1.ReachableCondition, Status: metav1.ConditionTrue, Reason: "Reachable", LastTransitionTime: metav1.Now()}}
	f.Expect(f.Status().Update(f.ctx, target)).To(Succeed())
	f.patch(d.record(), `{"metadata": {"annotations": {"look": "again"}}}`)
	f.awaitGone(d.record())
	await(there, volume, beFreed)
	f.remove(target)
}

func TestAPurgeWaitsForAnExternalEtcd(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	description := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: installed.Namespace, Name: f.namespace}}
	f.create(description)
	d := f.start(func(d demo) { d.cp.Spec.Etcd.External = &controlplanev1.ExternalEtcd{SecretName: description.Name} })
	f.end(d)
	f.patch(d.record(), `{"metadata": {"annotations": {%q: "true"}}}`, keys.Purge)
	await(f, d.record(), HaveField("Status.Message", ContainSubstring("deleting the tenant's keys")))
	await(f, d.saved())
	f.remove(description)
	f.patch(d.record(), `{"metadata": {"annotations": {"look": "again"}}}`)
	f.awaitGone(d.record(), d.saved())
}

func TestAnIDBelongsToTheNamespaceThatMadeIt(t *testing.T) {
	t.Parallel()
	f, other := newFixture(t), newFixture(t)
	d := f.start()
	thief := other.apply(d.id(), func(d demo) {
		d.nc.Annotations, d.nc.Finalizers = map[string]string{keys.Purge: "true"}, []string{keys.RetentionFinalizer}
	})
	await(other, thief.nc, beRefused("another namespace"))
	f.end(d)
	await(f, d.deletedTenant())

	everything := rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}
	other.create(&rbacv1.Role{ObjectMeta: other.meta("all"), Rules: []rbacv1.PolicyRule{everything}}, &rbacv1.RoleBinding{
		ObjectMeta: other.meta("all"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "all"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "mallory"}},
	})
	config := rest.CopyConfig(provider.Config)
	config.Impersonate.UserName = "mallory"
	mallory, err := client.New(config, client.Options{Scheme: f.Scheme(), Mapper: f.RESTMapper()})
	f.Expect(err).NotTo(HaveOccurred())
	forgery := client.RawPatch(types.MergePatchType, []byte(`{"status": {"tenantIDClaim": {"phase": "Accepted"}}}`))
	f.Eventually(func() error { return mallory.Status().Patch(f.ctx, thief.nc.DeepCopy(), forgery, client.DryRunAll) }).
		Should(MatchError(ContainSubstring("only the manager")))

	// The older claim holds up nothing, and its deletion purges nothing.
	back := f.apply(d.id())
	await(f, back.nc, beAccepted)
	await(other, thief.nc, beRefused("another namespace"))
	f.Expect(back.nc.Precedes(thief.nc)).To(BeTrue())
	other.awaitGone(&corev1.PersistentVolumeClaim{ObjectMeta: other.meta(d.claim.Name)})
	other.end(thief)
	f.end(back)
	await(f, d.record(), HaveField("Status.Purging", BeFalse()), HaveField("Spec.Namespace", f.namespace))
	await(f, d.volume, beRetained)
}

func TestABackupKeepsItsIDForItsNamespace(t *testing.T) {
	t.Parallel()
	f, other := newFixture(t), newFixture(t)
	backup := &controlplanev1.NestedBackup{ObjectMeta: f.meta("monday"), Spec: controlplanev1.NestedBackupSpec{ClusterName: "demo"}}
	f.create(backup)
	backup.Status.TenantID = f.namespace
	f.Expect(f.Status().Update(f.ctx, backup)).To(Succeed())
	await(other, other.apply(f.namespace).nc, beRefused("NestedBackup in another namespace"))
	await(f, f.apply(f.namespace).nc, beAccepted)
}

func TestWhatTheFirstReleaseLeft(t *testing.T) {
	t.Parallel()
	t.Run("retained volumes wait for an admin's label", func(t *testing.T) {
		f, other := newFixture(t), newFixture(t)
		volume := f.tenantVolume(map[string]string{keys.RetainedFor: f.namespace}, map[string]string{keys.ReclaimPolicy: "Delete"})
		d := f.apply(f.namespace)
		await(f, d.nc, beRefused("kubectl label persistentvolumes -l "+keys.RetainedFor+"="+f.namespace+" "+keys.RetainedIn+"="+f.namespace))
		f.patch(volume, `{"metadata": {"labels": {%q: %q}}}`, keys.RetainedIn, f.namespace)
		await(other, other.apply(f.namespace).nc, beRefused("another"))
		f.patch(d.nc, `{"metadata": {"annotations": {"look": "again"}}}`)
		await(f, d.nc, beAccepted, haveFinalizer)

		// It had no expiry, and gets none by an attempt that fails.
		key := &corev1.Secret{ObjectMeta: f.meta("demo-storage-key")}
		key.Annotations = map[string]string{keys.RetainVolumes: "spec.lifetime"}
		f.create(key)
		f.end(d)
		await(f, d.record(), HaveField("Spec.ExpiresAt", BeZero()))
	})
	t.Run("a restored tenant that runs keeps its id", func(t *testing.T) {
		f := newFixture(t)
		f.tenantVolume(map[string]string{keys.RetainedFor: f.namespace}, nil)
		f.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.namespace + "-below", Labels: map[string]string{keys.Tenant: f.namespace}}})
		await(f, f.apply(f.namespace).nc, beAccepted)
	})
}

func TestAnExistingTenantsClaimIsNotHeld(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	d := f.start()
	f.Expect(f.as("manager").Delete(f.ctx, d.claim)).To(Succeed())
	f.awaitGone(d.claim)
	await(f, d.volume, beFreed)
}

func TestProtectionCoversTheNamespace(t *testing.T) {
	t.Parallel()
	f, other := newFixture(t), newFixture(t)
	d := f.apply("", func(d demo) { d.cp.Spec.Lifetime.DeletionProtection = true })
	deletion := func(namespace string) error {
		return f.Delete(f.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, client.DryRunAll)
	}
	f.Eventually(deletion).WithArguments(f.namespace).Should(MatchError(ContainSubstring("deletionProtection of the NestedControlPlane demo")))
	f.Expect(deletion(other.namespace)).To(Succeed())
	f.patch(d.cp, `{"spec": {"lifetime": {"deletionProtection": false}}}`)
	f.Eventually(deletion).WithArguments(f.namespace).Should(Succeed())
}

func TestTheProvidersNamespaceStaysWhileItHoldsKeptKeys(t *testing.T) {
	t.Parallel()
	f, other := newFixture(t), newFixture(t)
	deletion := func(namespace string) error {
		return f.Delete(f.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, client.DryRunAll)
	}
	d := f.start()
	f.end(d)
	f.Eventually(deletion).WithArguments(installed.Namespace).Should(MatchError(ContainSubstring("keys of deleted tenants")))
	f.Expect(deletion(f.namespace)).To(Succeed())

	// Other tests have records too, so the end of the refusal is shown on a namespace that only this record names.
	f.patch(d.record(), `{"metadata": {"labels": {%q: %q}}}`, keys.KeysIn, other.namespace)
	f.Eventually(deletion).WithArguments(other.namespace).Should(MatchError(ContainSubstring("keys of deleted tenants")))
	f.patch(d.record(), `{"metadata": {"annotations": {%q: "true"}}}`, keys.Purge)
	f.Eventually(deletion).WithArguments(other.namespace).Should(Succeed())
}
