package podtranslate

import (
	"reflect"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

var (
	hardened = settings(infrav1.ShippedProfiles()[0])
	trusted  = settings(infrav1.ShippedProfiles()[1])
)

func settings(profile infrav1.TenantProfile) translate.Settings {
	return translate.Settings{Tenant: mapping.Tenant{Name: "acme", ID: "id"}, Shard: "0", Domain: "acme.test", Policy: policy.For(&profile)}
}

func newPod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "uid-original"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app:1"}}},
	}
}

func copyOf(s translate.Settings, pod *corev1.Pod) *corev1.Pod {
	return Pod(s, pod, Inputs{
		Namespace: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace(pod.Namespace), UID: "uid-namespace"}},
		Resolver:  "192.0.2.53", HelperImage: "helper", Placement: Place(s.Policy, pod, nil),
	})
}

func amounts(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

func projecting(sources ...corev1.VolumeProjection) []corev1.Volume {
	return []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: sources}}}}
}

func TestCopyHasNoneOfTheOtherServersMetadata(t *testing.T) {
	g, pod := NewWithT(t), newPod()
	pod.ResourceVersion, pod.Generation, pod.Finalizers, pod.Status.Phase = "7", 3, []string{"a/b"}, corev1.PodRunning
	pod.ManagedFields, pod.OwnerReferences = []metav1.ManagedFieldsEntry{{}}, []metav1.OwnerReference{{Name: "rs"}}
	pod.Labels = map[string]string{"app": "web", keys.Tenant: "other", "istio.io/rev": "1"}
	pod.Annotations = map[string]string{keys.UID: "other", "k8s.v1.cni.cncf.io/networks": "storage"}
	copied := copyOf(hardened, pod)
	g.Expect(copied.Status).To(BeZero())
	g.Expect(copied.Annotations).To(SatisfyAll(HaveKeyWithValue(keys.UID, "uid-original"), Not(HaveKey("k8s.v1.cni.cncf.io/networks"))))
	copied.Annotations = nil
	g.Expect(copied.ObjectMeta).To(Equal(metav1.ObjectMeta{
		Namespace: hardened.Namespace("shop"), Name: "web",
		Labels:          map[string]string{"app": "web", keys.Tenant: "id", keys.Shard: "0"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: copied.Namespace, UID: "uid-namespace", Controller: new(true)}},
	}))
}

func TestAutoscalerHintsFollowTheOwner(t *testing.T) {
	g, pod := NewWithT(t), newPod()
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
	g.Expect(copyOf(hardened, pod).Annotations).To(HaveKey("cluster-autoscaler.kubernetes.io/daemonset-pod"))
	pod.OwnerReferences[0].Kind = "ReplicaSet"
	copied := copyOf(hardened, pod)
	g.Expect(copied.Annotations).To(HaveKeyWithValue(safeToEvict, "true"))
	pod.OwnerReferences = nil
	g.Expect(Updated(hardened, pod, copied, true).Annotations).NotTo(HaveKey(safeToEvict))
}

func TestCheckRefuses(t *testing.T) {
	denied := &metav1.LabelSelector{MatchLabels: map[string]string{"istio.io/rev": "1"}}
	for want, edit := range map[string]func(*corev1.PodSpec){
		"hostNetwork":       func(s *corev1.PodSpec) { s.HostNetwork = true },
		"resourceClaims":    func(s *corev1.PodSpec) { s.ResourceClaims = []corev1.PodResourceClaim{{}} },
		"schedulingGroup":   func(s *corev1.PodSpec) { s.SchedulingGroup = &corev1.PodSchedulingGroup{} },
		"setHostnameAsFQDN": func(s *corev1.PodSpec) { s.Subdomain, s.SetHostnameAsFQDN = "a", new(true) },
		"reserved":          func(s *corev1.PodSpec) { s.InitContainers = []corev1.Container{{Name: mapping.HelperContainer}} },
		"podCertificate": func(s *corev1.PodSpec) {
			s.Volumes = projecting(corev1.VolumeProjection{PodCertificate: &corev1.PodCertificateProjection{}})
		},
		"clusterTrustBundle": func(s *corev1.PodSpec) {
			s.Volumes = projecting(corev1.VolumeProjection{ClusterTrustBundle: &corev1.ClusterTrustBundleProjection{}})
		},
		"topologySpreadConstraints": func(s *corev1.PodSpec) {
			s.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{LabelSelector: denied}}
		},
		"spec.affinity": func(s *corev1.PodSpec) {
			s.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: denied}},
			}}
		},
	} {
		g, pod := NewWithT(t), newPod()
		g.Expect(Check(hardened, pod)).To(Succeed())
		edit(&pod.Spec)
		g.Expect(Check(hardened, pod)).To(SatisfyAll(MatchError(ContainSubstring(want)), Satisfy(engine.Refused)))
	}
}

func TestTokenKeepsItsRequestAndItsFile(t *testing.T) {
	g, pod := NewWithT(t), newPod()
	pod.Spec.Volumes = projecting(
		corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "api"}},
		corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{
			Path: "vault", Audience: "vault", ExpirationSeconds: new(int64(600)), User: new(int64(7)),
		}},
	)
	pod.Spec.Volumes[0].Projected.DefaultMode = new(int32(0o400))
	volume, requests := copyOf(hardened, pod).Spec.Volumes[0].Projected, Tokens(pod)
	g.Expect(volume.DefaultMode).To(HaveValue(BeEquivalentTo(0o400)))
	api, vault := volume.Sources[0].Secret.Items[0], volume.Sources[1].Secret.Items[0]
	g.Expect(vault).To(SatisfyAll(HaveField("Path", "vault"), HaveField("User", HaveValue(BeEquivalentTo(7)))))
	g.Expect(requests[api.Key]).To(SatisfyAll(HaveField("Audiences", BeEmpty()), HaveField("BoundObjectRef.UID", pod.UID)))
	g.Expect(requests[vault.Key]).To(SatisfyAll(HaveField("Audiences", ConsistOf("vault")), HaveField("ExpirationSeconds", HaveValue(BeEquivalentTo(600)))))
}

func TestEphemeralVolumeUsesTheTenantsClaim(t *testing.T) {
	g, pod := NewWithT(t), newPod()
	pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}}}
	g.Expect(copyOf(hardened, pod).Spec.Volumes[0].VolumeSource).
		To(Equal(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "web-scratch"}}))
	g.Expect(References(pod)).To(ConsistOf(engine.Key{Controller: "PersistentVolumeClaim", Namespace: "shop", Name: "web-scratch"}))
}

func TestDownwardAPIGivesTheTenantsValues(t *testing.T) {
	for path, want := range map[string]string{
		"metadata.namespace": "shop", "metadata.uid": "uid-original", "spec.serviceAccountName": "robot",
		"metadata.labels": "app=\"web\"\nistio.io/rev=\"1\"", "metadata.labels['istio.io/rev']": "1",
		"metadata.annotations": `note="a\n\"b\""`, "metadata.annotations['" + keys.Hash + "']": "",
	} {
		g, pod := NewWithT(t), newPod()
		pod.Labels, pod.Annotations = map[string]string{"app": "web", "istio.io/rev": "1"}, map[string]string{"note": "a\n\"b\""}
		files := func() []corev1.DownwardAPIVolumeFile {
			return []corev1.DownwardAPIVolumeFile{{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
		}
		pod.Spec.ServiceAccountName = "robot"
		pod.Spec.Containers[0].Env = []corev1.EnvVar{{ValueFrom: &corev1.EnvVarSource{FieldRef: files()[0].FieldRef}}}
		pod.Spec.Volumes = append(projecting(corev1.VolumeProjection{DownwardAPI: &corev1.DownwardAPIProjection{Items: files()}}),
			corev1.Volume{VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: files()}}})
		copied := copyOf(hardened, pod)
		fields := find[corev1.ObjectFieldSelector](reflect.ValueOf(copied.Spec))
		g.Expect(fields).To(HaveLen(3))
		for _, field := range fields {
			key := field.FieldPath[len("metadata.annotations['") : len(field.FieldPath)-len("']")]
			g.Expect(copied.Annotations).To(HaveKeyWithValue(key, want), path)
		}
	}
}

func TestAffinityIsScopedToTheTenant(t *testing.T) {
	g, pod := NewWithT(t), newPod()
	merged := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "hash", Operator: metav1.LabelSelectorOpExists}}}
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{LabelSelector: merged, Namespaces: []string{"db"}, NamespaceSelector: &metav1.LabelSelector{}, MatchLabelKeys: []string{"hash"}}, {},
	}}}
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{LabelSelector: merged, MatchLabelKeys: []string{"hash", "unmerged"}}}
	copied := copyOf(hardened, pod).Spec
	g.Expect(copied.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution).To(Equal([]corev1.PodAffinityTerm{{
		LabelSelector: merged, Namespaces: []string{hardened.Namespace("db")},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{keys.Tenant: "id"}},
	}, {}}))
	g.Expect(copied.TopologySpreadConstraints[0].MatchLabelKeys).To(ConsistOf("unmerged"))
}
