package integration

import (
	"maps"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
)

// podReading returns a pod that reads the ConfigMap and the Secret of that name, if they exist.
func (s *space) podReading(name, data string) *corev1.Pod {
	pod, ref := s.pod(name), corev1.LocalObjectReference{Name: data}
	pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
		{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: ref, Optional: new(true)}},
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: ref, Optional: new(true)}},
	}
	return pod
}

func (s *space) podWithToken(name string) *corev1.Pod {
	pod := s.pod(name)
	pod.Spec.ServiceAccountName = "default"
	pod.Spec.Volumes = []corev1.Volume{{Name: "access", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
		Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", Audience: "vault", ExpirationSeconds: new(int64(1000))}},
			{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: mapping.RootCA}}},
		},
	}}}}
	return pod
}

func TestDataIsCopiedOnlyWhileAPodNamesIt(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod := s.podReading("web", "settings")
	s.inTenant.create(&corev1.Secret{ObjectMeta: s.inTenant.named("unused")}, pod)
	await[*corev1.Pod](s.inSuper, "web")

	original := &corev1.ConfigMap{ObjectMeta: s.inTenant.named("settings"), Data: map[string]string{"a": "1"}}
	s.inTenant.create(original)
	first := await[*corev1.ConfigMap](s.inSuper, "settings", HaveField("Data", original.Data))
	s.inSuper.remove(first)
	await[*corev1.ConfigMap](s.inSuper, "settings", HaveField("UID", Not(Equal(first.UID))), HaveField("Data", original.Data))
	s.Expect(get[*corev1.ConfigMap](s.inTenant, "settings")()).To(HaveField("ResourceVersion", original.ResourceVersion))

	change(s.inTenant, "settings", func(c *corev1.ConfigMap) { c.Data, c.Immutable = map[string]string{"b": "2"}, new(true) })
	await[*corev1.ConfigMap](s.inSuper, "settings", HaveField("Data", map[string]string{"b": "2"}))
	s.inTenant.remove(original)
	s.inTenant.create(&corev1.ConfigMap{ObjectMeta: s.inTenant.named("settings"), Data: map[string]string{"c": "3"}})
	await[*corev1.ConfigMap](s.inSuper, "settings", HaveField("Data", map[string]string{"c": "3"}))

	s.inTenant.remove(pod)
	s.Eventually(absent[*corev1.ConfigMap](s.inSuper, "settings")).Should(BeTrue())
	s.Expect(absent[*corev1.Secret](s.inSuper, "unused")()).To(BeTrue())
}

func TestDataOfAServiceAccountIsCopiedOpaqueAndBeforeThePod(t *testing.T) {
	t.Parallel()
	s := newSpace(t, trusted)
	secret := &corev1.Secret{ObjectMeta: s.inTenant.named("legacy"), Type: corev1.SecretTypeServiceAccountToken}
	secret.Annotations = map[string]string{corev1.ServiceAccountNameKey: "default"}
	s.inTenant.create(secret)
	// The two kinds are watched apart, so a first pod makes sure that the syncer has heard of the Secret.
	first := s.podReading("first", "legacy")
	s.inTenant.create(first)
	await[*corev1.Secret](s.inSuper, "legacy")
	s.inTenant.remove(first)
	s.Eventually(absent[*corev1.Secret](s.inSuper, "legacy")).Should(BeTrue())

	s.inTenant.create(s.podReading("web", "legacy"))
	await[*corev1.Pod](s.inSuper, "web")
	s.Expect(get[*corev1.Secret](s.inSuper, "legacy")()).To(SatisfyAll(
		HaveField("Type", corev1.SecretTypeOpaque), HaveField("Annotations", Not(HaveKey(corev1.ServiceAccountNameKey))),
	))
}

func TestTokenIsTheTenantsAndIsRenewedUntilThePodEnds(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod, before := s.podWithToken("web"), time.Now()
	s.run(pod, "192.0.2.10")
	s.Expect(get[*corev1.ConfigMap](s.inSuper, mapping.Data(mapping.RootCA))()).
		To(HaveField("Data", HaveKeyWithValue("ca.crt", string(hardened.server.Config.CAData))))

	name := podtranslate.TokenSecret(pod.UID)
	first := await[*corev1.Secret](s.inSuper, name)
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{
		Token: string(slices.Collect(maps.Values(first.Data))[0]), Audiences: []string{"vault"},
	}}
	// The server reads pods and nodes from its own caches.
	s.Eventually(func() (authenticationv1.UserInfo, error) {
		reply := review.DeepCopy()
		err := s.inTenant.Create(s.ctx, reply)
		return reply.Status.User, err
	}).Should(SatisfyAll(
		HaveField("Username", "system:serviceaccount:"+pod.Namespace+":default"),
		HaveField("Extra", HaveKeyWithValue("authentication.kubernetes.io/pod-uid", ConsistOf(string(pod.UID)))),
		HaveField("Extra", HaveKeyWithValue("authentication.kubernetes.io/node-name", ConsistOf("node-1"))),
	))
	due, err := time.Parse(time.RFC3339, first.Annotations[keys.RenewAt])
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(due).To(SatisfyAll(BeTemporally(">", before.Add(798*time.Second)), BeTemporally("<=", time.Now().Add(800*time.Second))))

	s.inTenant.remove(pod)
	await[*corev1.Pod](s.inSuper, "web", podTerminating())
	change(s.inSuper, name, func(secret *corev1.Secret) {
		secret.Annotations[keys.RenewAt] = time.Now().Add(2 * time.Second).UTC().Format(time.RFC3339)
	})
	s.inSuper.remove(await[*corev1.Secret](s.inSuper, name, HaveField("Data", Not(Equal(first.Data)))))
	await[*corev1.Secret](s.inSuper, name)

	change(s.inSuper, "web", func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }, "status")
	s.Eventually(absent[*corev1.Secret](s.inSuper, name)).Should(BeTrue())
}

func TestTokenThatCannotBeIssuedIsExplained(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod := s.podWithToken("web")
	pod.Spec.ServiceAccountName = "late"
	s.inTenant.create(pod)
	s.schedule("web", "node-1")
	s.Eventually(s.warnings("web")).Should(ContainElement(ContainSubstring(`"late" not found`)))
	s.inTenant.create(&corev1.ServiceAccount{ObjectMeta: s.inTenant.named("late")})
	await[*corev1.Secret](s.inSuper, podtranslate.TokenSecret(pod.UID))
}
