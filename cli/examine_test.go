package cli_test

import (
	"context"
	"net/url"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// readyTenant makes "demo", and the super namespace of its namespace that is called as the user's. Its API server is
// the super cluster's own.
func (u *user) readyTenant() (id, below string) {
	id = u.namespace + "-id"
	u.succeeds("create", "demo", "--tenant-id", id)
	u.report(&clusterv1.Cluster{}, holds("Available"))
	u.report(&infrav1.NestedCluster{}, holds("Ready"))
	config, err := clientcmd.LoadFromFile(u.kubeconfig)
	u.Expect(err).NotTo(HaveOccurred())
	text, err := clientcmd.Write(*config)
	u.Expect(err).NotTo(HaveOccurred())
	u.storeKubeconfig(text)
	server, err := url.Parse(admin.Host)
	u.Expect(err).NotTo(HaveOccurred())
	u.network, below = map[string]string{server.Host: server.Host}, mapping.Tenant{Name: "demo", ID: id}.Namespace(u.namespace)
	u.Expect(super.Create(u.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: below, Labels: map[string]string{keys.Tenant: id}, Annotations: map[string]string{keys.Namespace: u.namespace},
	}})).To(Succeed())
	return id, below
}

func (u *user) pod(meta metav1.ObjectMeta) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i", Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{"cpu": resource.MustParse("250m"), "memory": resource.MustParse("64Mi")},
	}}}}}
	u.Expect(super.Create(u.ctx, pod)).To(Succeed())
	return pod
}

func copyMeta(id, namespace, name, uid string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{keys.Tenant: id}, Annotations: map[string]string{keys.UID: uid}}
}

func (u *user) cell(id string, pod *corev1.Pod) *infrav1.Cell {
	cell := &infrav1.Cell{ObjectMeta: metav1.ObjectMeta{Name: string(pod.UID)}, Spec: infrav1.CellSpec{
		Class: "a", TenantID: id, Pod: infrav1.CellPod{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
	}}
	u.Expect(super.Create(u.ctx, cell)).To(Succeed())
	cell.Status = infrav1.CellStatus{Instance: &infrav1.CellInstance{ID: "i"}, Launch: &infrav1.CellLaunch{
		Token: "t", Time: metav1.Now(), Type: "t", Architecture: "amd64", Zone: "z", Subnet: "s", Market: infrav1.Spot, Price: "0.0105", DiskGiB: 8,
	}}
	u.Expect(super.Status().Update(u.ctx, cell)).To(Succeed())
	return cell
}

// words makes a table's lines easy to compare.
func words(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func TestDescribeShowsATree(t *testing.T) {
	u, share, plane := newUser(t), &infrav1.NestedCluster{}, &controlplanev1.NestedControlPlane{}
	u.Expect(u.fails("describe", "demo")).To(ContainSubstring("not found"))
	u.readyTenant()
	u.read("demo", share)
	share.Status.Usage = &infrav1.Usage{Namespaces: 2, Pods: 3, Quota: corev1.ResourceList{"count/pods": resource.MustParse("3")}}
	share.Status.Conditions = append(share.Status.Conditions, lacks("WithinLimits", "Slowed", "too\nfast"))
	u.Expect(super.Status().Update(u.ctx, share)).To(Succeed())
	u.read("demo", plane)
	plane.Status.CertificateExpiresAt = metav1.NewTime(time.Now().Add(2401 * time.Hour))
	u.Expect(super.Status().Update(u.ctx, plane)).To(Succeed())

	u.Expect(words(u.prints("describe", "demo"))).To(ContainElements(
		"Tenant "+u.namespace+"/demo Ready", "├─ Control plane v1.34.3, NotReported", MatchRegexp("^│ ├─ First certificate to expire .*, in 100d$"),
		"│ ├─ Synced 3 pods in 2 namespaces", "│ └─ WithinLimits False: too fast", "└─ count/pods 3 of 5k",
	))
}

func TestWhyFollowsAPodDown(t *testing.T) {
	u := newUser(t)
	id, below := u.readyTenant()
	why := func() []string { return words(u.prints("why", "demo", u.namespace+"/web")) }
	u.Expect(u.fails("why", "demo", "web")).To(MatchRegexp(`NotFound.*"web".* namespace "default" of tenant "demo"`))
	u.Expect(u.fails("why", "demo", "a/b/c")).To(ContainSubstring("NAMESPACE/POD"))
	original := u.pod(u.meta("web"))
	u.Expect(why()).To(ContainElement("Synced Held It waits in the syncer's queue"))

	pod := u.pod(copyMeta(id, below, "web", string(original.UID)))
	for name, age := range map[string]time.Duration{"a": time.Hour, "b": 0, "c": time.Minute} {
		u.Expect(super.Create(u.ctx, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: below, Name: name}, InvolvedObject: corev1.ObjectReference{Namespace: below, UID: pod.UID},
			Type: corev1.EventTypeWarning, Reason: "FailedScheduling", Message: name, LastTimestamp: metav1.NewTime(time.Now().Add(-age)),
		})).To(Succeed())
	}
	u.Expect(why()).To(ContainElements(HavePrefix("Synced Done "+below+"/web"), "Scheduled Held FailedScheduling: b"))

	u.succeeds("sleep", "demo")
	u.network = nil
	u.Expect(why()).To(HaveExactElements("STEP STATE DETAIL", HavePrefix("Tenant Held It sleeps")))
}

func TestWhoseLeadsBackToTheTenant(t *testing.T) {
	u := newUser(t)
	id, below := u.readyTenant()
	cell := u.cell(id, u.pod(copyMeta(id, below, "web", "1")))
	renamed, ours, part := copyMeta(id, below, mapping.Data(mapping.RootCA), "2"), copyMeta(id, below, "ours", ""), u.meta("demo-etcd")
	renamed.Annotations[keys.Name], part.Labels = mapping.RootCA, map[string]string{clusterv1.ClusterNameLabel: "demo"}
	for _, meta := range []metav1.ObjectMeta{renamed, ours, part, copyMeta(id, u.namespace, "forged", "3")} {
		u.Expect(super.Create(u.ctx, &corev1.ConfigMap{ObjectMeta: meta})).To(Succeed())
	}
	u.Expect(super.Create(u.ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: u.namespace, Labels: map[string]string{keys.RetainedFor: "an-old-id"}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: corev1.ResourceList{"storage": resource.MustParse("1Gi")}, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			ClaimRef: &corev1.ObjectReference{Namespace: "gone", Name: "data"}, PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/a"}},
		},
	})).To(Succeed())

	tenant := u.namespace + "/demo "
	for args, want := range map[string]string{
		"pod web -n " + below:                 tenant + "Pod " + u.namespace + " web " + id,
		"cell/" + cell.Name:                   tenant + "Pod " + u.namespace + " web " + id,
		"cm/" + renamed.Name + " -n " + below: tenant + "ConfigMap " + u.namespace + " kube-root-ca.crt " + id,
		"cm ours -n " + below:                 tenant + "ConfigMap " + u.namespace + " <none> " + id,
		"cm demo-etcd":                        tenant + "ConfigMap <none> <none> " + id,
		"ns " + below:                         tenant + "Namespace <none> " + u.namespace + " " + id,
		"pv " + u.namespace:                   "<deleted> PersistentVolumeClaim <none> <none> an-old-id",
	} {
		u.Expect(words(u.prints(strings.Fields("whose " + args)...))[1]).To(Equal(want), args)
	}
	for args, want := range map[string]string{"cm forged": "belongs to no tenant", "cm absent": "NotFound", "bananas a": "no resource type", "pod": "TYPE and a NAME"} {
		u.Expect(u.fails(strings.Fields("whose " + args)...)).To(ContainSubstring(want))
	}
}

func TestDoctorFailsWithARemedyUntilAllIsWell(t *testing.T) {
	u := newUser(t)
	u.readyTenant()
	doctor := func(code int) []string {
		c := u.start("doctor")
		u.Expect(<-c.exit).To(Equal(code), string(c.out.Contents()))
		return words(string(c.out.Contents()))
	}
	u.report(&infrav1.NestedCluster{}, holds("Ready"), lacks("NetworkIsolated", infrav1.NotEnforcedReason, ""))
	u.Expect(doctor(1)).To(ContainElements(
		HavePrefix("Kubernetes OK v1."), HavePrefix("Cluster API Failed"), "Provider Failed There is no Deployment nested-manager",
		HavePrefix("Storage Failed"), HavePrefix("Remedy: kubectl annotate storageclass"), HavePrefix("Network policies Failed"),
	))

	u.report(&infrav1.NestedCluster{}, holds("Ready"), lacks("NetworkIsolated", infrav1.OpenProfileReason, ""))
	u.Expect(doctor(1)).To(ContainElement(HavePrefix("Network policies Unknown")))

	u.report(&infrav1.NestedCluster{}, holds("Ready"), metav1.Condition{Type: "NetworkIsolated", Status: "True", Reason: infrav1.EnforcedReason, LastTransitionTime: metav1.Now()})
	class := &storagev1.StorageClass{Provisioner: "a", ObjectMeta: metav1.ObjectMeta{Name: "fast", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}}}
	u.Expect(super.Create(u.ctx, class)).To(Succeed())
	for name, provider := range map[string]string{"core": "cluster-api", "nested-manager": "control-plane-nested", "nested-syncer": "control-plane-nested", "nested-vn-agent": "control-plane-nested"} {
		d := u.deploy(t, name, provider)
		doctor(1)
		d.Status = appsv1.DeploymentStatus{Replicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
		u.Expect(super.Status().Update(u.ctx, d)).To(Succeed())
	}
	cells := u.deploy(t, "nested-cell-node", "control-plane-nested")
	u.Expect(doctor(1)).To(ContainElement("Provider Failed nested-cell-node has no available pod"))
	cells.Spec.Replicas = new(int32(0))
	u.Expect(super.Update(u.ctx, cells)).To(Succeed())
	u.Expect(doctor(0)).To(ContainElements("Provider OK v1.2.3 in "+u.namespace, "Network policies OK They are enforced"))
	u.Expect(u.prints("version")).To(HaveSuffix("Provider: v1.2.3\n"))

	u.succeeds("create", "given")
	u.Expect(super.Delete(u.ctx, u.controlPlane("given"))).To(Succeed())
	brief, _, err := certutil.GenerateSelfSignedCertKeyWithOptions(certutil.SelfSignedCertKeyOptions{Host: "given", MaxAge: 24 * time.Hour})
	u.Expect(err).NotTo(HaveOccurred())
	u.Expect(super.Create(u.ctx, &corev1.Secret{ObjectMeta: u.meta("given-kubelet-client"), Data: map[string][]byte{"tls.crt": brief}})).To(Succeed())
	u.Expect(doctor(1)).To(ContainElement("Certificates Failed One expires within 30 days in the adopted " + u.namespace + "/given"))

	plane := u.controlPlane("demo")
	plane.Status.AuthorityExpiresAt = metav1.NewTime(time.Now().AddDate(0, 0, 29))
	u.Expect(super.Status().Update(u.ctx, plane)).To(Succeed())
	u.Expect(doctor(1)).To(ContainElement("Certificates Failed One expires within 30 days in " + u.namespace + "/demo"))
}

func TestEveryChangeCanBeADryRun(t *testing.T) {
	u := newUser(t)
	u.succeeds("create", "demo")
	before := u.controlPlane("demo").ResourceVersion
	for _, command := range []string{"delete", "sleep", "wake", "rotate --ca", "backup --claim=shelf"} {
		u.Expect(u.prints(strings.Fields(command + " demo --wait --dry-run")...)).To(HaveSuffix(" (dry run)\n"))
		u.Expect(u.prints(strings.Fields(command + " demo --wait --dry-run=server")...)).To(HaveSuffix(" (server dry run)\n"))
	}
	u.Expect(u.fails("backup", "demo", "--claim=shelf", "--name=Not_One", "--dry-run=server")).To(ContainSubstring("metadata.name"))
	var backups controlplanev1.NestedBackupList
	u.Expect(super.List(u.ctx, &backups)).To(Succeed())
	u.Expect(backups.Items).NotTo(ContainElement(HaveField("Namespace", u.namespace)))
	u.Expect(u.objects()).To(HaveLen(3))
	u.Expect(u.controlPlane("demo").ResourceVersion).To(Equal(before))
}

func TestTheShellCompletesNames(t *testing.T) {
	u := newUser(t)
	u.succeeds("create", "demo")
	for args, want := range map[string]string{
		"why d": "demo\n", "why demo d": "", "create d": "", "create a --profile tr": "trusted\n",
		"list -n " + u.namespace: u.namespace + "\n", "list --context the": "the super\n",
	} {
		u.Expect(u.prints(strings.Fields("__complete "+args)...)).To(Equal(want+":4\n"), args)
	}
}

// deploy makes a provider's Deployment, for as long as the test lasts.
func (u *user) deploy(t *testing.T, name, provider string) *appsv1.Deployment {
	labels := map[string]string{clusterv1.ProviderNameLabel: provider}
	d := &appsv1.Deployment{ObjectMeta: u.meta(name), Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}}}
	d.Labels, d.Spec.Template.Labels, d.Spec.Template.Spec.Containers = labels, labels, []corev1.Container{{Name: "manager", Image: "localhost:5000/a:v1.2.3"}}
	u.Expect(super.Create(u.ctx, d)).To(Succeed())
	t.Cleanup(func() { u.Expect(super.Delete(context.Background(), d)).To(Succeed()) })
	return d
}
