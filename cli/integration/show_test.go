package integration_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

func TestList(t *testing.T) {
	u, other := newUser(t), newUser(t)
	out, errOut := u.succeeds("list")
	u.Expect(out).To(BeEmpty())
	u.Expect(errOut).To(HavePrefix("No tenants found in namespace"))
	u.Expect(u.prints("list", "-o", "json")).To(MatchJSON(`{"apiVersion": "v1", "kind": "List", "items": []}`))

	u.succeeds("create", "demo")
	u.succeeds("create", "new", "--profile", "trusted")
	other.succeeds("create", "far")
	u.setConditions(&clusterv1.Cluster{}, isTrue("Available"))
	u.setConditions(&infrav1.NestedCluster{}, isTrue("Ready"))

	u.Expect(u.prints("list")).To(MatchRegexp(`^NAME +STATUS +PROFILE +VERSION +PODS +AGE\n` +
		`demo +Ready +default +v1.34.3 +<none> +\w+\nnew +NotReported +trusted +v1.34.3 +<none> +\w+\n$`))
	u.Expect(u.prints("list", "-o", "wide", "--no-headers")).To(MatchRegexp(`^demo .*\nnew .* is Cluster API's controller running\?\n$`))
	u.Expect(u.prints("list", "-A")).To(And(HavePrefix("NAMESPACE "), MatchRegexp(other.namespace+" +far "), MatchRegexp(u.namespace+" +demo ")))
	u.Expect(u.prints("list", "-n", other.namespace, "-o", "name")).To(Equal("cluster.cluster.x-k8s.io/far\n"))
	u.Expect(u.prints("list", "-o", "jsonpath={.items[*].metadata.name}")).To(Equal("demo new"))
	u.Expect(u.prints("list", "-o", "yaml")).To(And(ContainSubstring("kind: Cluster\n"), Not(ContainSubstring("managedFields"))))
	u.Expect(u.fails("list", "-o", "xml")).To(ContainSubstring("output format"))
	u.Expect(u.fails("list", "--context", "absent")).To(ContainSubstring("absent"))
}

func TestDescribeShowsATree(t *testing.T) {
	u, nestedCluster, controlPlane := newUser(t), &infrav1.NestedCluster{}, &controlplanev1.NestedControlPlane{}
	u.Expect(u.fails("describe", "demo")).To(ContainSubstring("not found"))
	u.readyTenant()
	u.read("demo", nestedCluster)
	nestedCluster.Status.Usage = &infrav1.Usage{Namespaces: 2, Pods: 3, Quota: corev1.ResourceList{"count/pods": resource.MustParse("3")}}
	nestedCluster.Status.Conditions = append(nestedCluster.Status.Conditions, isFalse("WithinLimits", "Slowed", "too\nfast"))
	u.Expect(super.Status().Update(u.ctx, nestedCluster)).To(Succeed())
	u.read("demo", controlPlane)
	controlPlane.Status.CertificateExpiresAt = metav1.NewTime(time.Now().Add(2401 * time.Hour))
	u.Expect(super.Status().Update(u.ctx, controlPlane)).To(Succeed())

	u.Expect(words(u.prints("describe", "demo"))).To(ContainElements(
		"Tenant "+u.namespace+"/demo Ready", "├─ Control plane v1.34.3, NotReported", MatchRegexp("^│ ├─ First certificate to expire .*, in 100d$"),
		"│ ├─ Synced 3 pods in 2 namespaces", "│ └─ WithinLimits False: too fast", "└─ count/pods 3 of 5k",
	))
}

func TestWhyFollowsAPodToTheSuperCluster(t *testing.T) {
	u := newUser(t)
	id, superNamespace := u.readyTenant()
	why := func() []string { return words(u.prints("why", "demo", u.namespace+"/web")) }
	u.Expect(u.fails("why", "demo", "web")).To(MatchRegexp(`NotFound.*"web".* namespace "default" of tenant "demo"`))
	u.Expect(u.fails("why", "demo", "a/b/c")).To(ContainSubstring("NAMESPACE/POD"))
	original := u.pod(u.meta("web"))
	u.Expect(why()).To(ContainElement("Synced Held It waits in the syncer's queue"))

	pod := u.pod(copyMeta(id, superNamespace, "web", string(original.UID)))
	for name, age := range map[string]time.Duration{"a": time.Hour, "b": 0, "c": time.Minute} {
		u.Expect(super.Create(u.ctx, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: superNamespace, Name: name}, InvolvedObject: corev1.ObjectReference{Namespace: superNamespace, UID: pod.UID},
			Type: corev1.EventTypeWarning, Reason: "FailedScheduling", Message: name, LastTimestamp: metav1.NewTime(time.Now().Add(-age)),
		})).To(Succeed())
	}
	u.Expect(why()).To(ContainElements(HavePrefix("Synced Done "+superNamespace+"/web"), "Scheduled Held FailedScheduling: b"))

	u.succeeds("sleep", "demo")
	u.network = nil
	u.Expect(why()).To(HaveExactElements("STEP STATE DETAIL", HavePrefix("Tenant Held It sleeps")))
}

func TestWhoseLeadsBackToTheTenant(t *testing.T) {
	u := newUser(t)
	id, superNamespace := u.readyTenant()
	cell := u.cell(id, u.pod(copyMeta(id, superNamespace, "web", "1")))
	renamed, ours, part := copyMeta(id, superNamespace, mapping.Data(mapping.RootCA), "2"), copyMeta(id, superNamespace, "ours", ""), u.meta("demo-etcd")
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
		"pod web -n " + superNamespace:                 tenant + "Pod " + u.namespace + " web " + id,
		"cell/" + cell.Name:                            tenant + "Pod " + u.namespace + " web " + id,
		"cm/" + renamed.Name + " -n " + superNamespace: tenant + "ConfigMap " + u.namespace + " kube-root-ca.crt " + id,
		"cm ours -n " + superNamespace:                 tenant + "ConfigMap " + u.namespace + " <none> " + id,
		"cm demo-etcd":                                 tenant + "ConfigMap <none> <none> " + id,
		"ns " + superNamespace:                         tenant + "Namespace <none> " + u.namespace + " " + id,
		"pv " + u.namespace:                            "<deleted> PersistentVolumeClaim <none> <none> an-old-id",
	} {
		u.Expect(words(u.prints(strings.Fields("whose " + args)...))[1]).To(Equal(want), args)
	}
	for args, want := range map[string]string{"cm forged": "belongs to no tenant", "cm absent": "NotFound", "bananas a": "no resource type", "pod": "TYPE and a NAME"} {
		u.Expect(u.fails(strings.Fields("whose " + args)...)).To(ContainSubstring(want))
	}
}
