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

func TestDataGoesDownOnlyWhileAPodNamesIt(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod := s.podReading("web", "settings")
	s.above.create(&corev1.Secret{ObjectMeta: s.above.named("unused")}, pod)
	await[*corev1.Pod](s.below, "web")

	original := &corev1.ConfigMap{ObjectMeta: s.above.named("settings"), Data: map[string]string{"a": "1"}}
	s.above.create(original)
	first := await[*corev1.ConfigMap](s.below, "settings", HaveField("Data", original.Data))
	s.below.remove(first)
	await[*corev1.ConfigMap](s.below, "settings", HaveField("UID", Not(Equal(first.UID))), HaveField("Data", original.Data))
	s.Expect(get[*corev1.ConfigMap](s.above, "settings")()).To(HaveField("ResourceVersion", original.ResourceVersion))

	change(s.above, "settings", func(c *corev1.ConfigMap) { c.Data, c.Immutable = map[string]string{"b": "2"}, new(true) })
	await[*corev1.ConfigMap](s.below, "settings", HaveField("Data", map[string]string{"b": "2"}))
	s.above.remove(original)
	s.above.create(&corev1.ConfigMap{ObjectMeta: s.above.named("settings"), Data: map[string]string{"c": "3"}})
	await[*corev1.ConfigMap](s.below, "settings", HaveField("Data", map[string]string{"c": "3"}))

	s.above.remove(pod)
	s.Eventually(absent[*corev1.ConfigMap](s.below, "settings")).Should(BeTrue())
	s.Expect(absent[*corev1.Secret](s.below, "unused")()).To(BeTrue())
}

func TestDataOfAServiceAccountGoesDownOpaqueAndBeforeThePod(t *testing.T) {
	t.Parallel()
	s := newSpace(t, trusted)
	secret := &corev1.Secret{ObjectMeta: s.above.named("legacy"), Type: corev1.SecretTypeServiceAccountToken}
	secret.Annotations = map[string]string{corev1.ServiceAccountNameKey: "default"}
	s.above.create(secret)
	// The two kinds are watched apart, so a first pod makes sure that the syncer has heard of the Secret.
	first := s.podReading("first", "legacy")
	s.above.create(first)
	await[*corev1.Secret](s.below, "legacy")
	s.above.remove(first)
	s.Eventually(absent[*corev1.Secret](s.below, "legacy")).Should(BeTrue())

	s.above.create(s.podReading("web", "legacy"))
	await[*corev1.Pod](s.below, "web")
	s.Expect(get[*corev1.Secret](s.below, "legacy")()).To(SatisfyAll(
		HaveField("Type", corev1.SecretTypeOpaque), HaveField("Annotations", Not(HaveKey(corev1.ServiceAccountNameKey))),
	))
}

func TestTokenIsTheTenantsAndIsRenewedUntilThePodEnds(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod, before := s.podWithToken("web"), time.Now()
	s.run(pod, "192.0.2.10")
	s.Expect(get[*corev1.ConfigMap](s.below, mapping.Data(mapping.RootCA))()).
		To(HaveField("Data", HaveKeyWithValue("ca.crt", string(hardened.server.Config.CAData))))

	name := podtranslate.TokenSecret(pod.UID)
	first := await[*corev1.Secret](s.below, name)
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{
		Token: string(slices.Collect(maps.Values(first.Data))[0]), Audiences: []string{"vault"},
	}}
	// The server reads pods and nodes from its own caches.
	s.Eventually(func() (authenticationv1.UserInfo, error) {
		reply := review.DeepCopy()
		err := s.above.Create(s.ctx, reply)
		return reply.Status.User, err
	}).Should(SatisfyAll(
		HaveField("Username", "system:serviceaccount:"+pod.Namespace+":default"),
		HaveField("Extra", HaveKeyWithValue("authentication.kubernetes.io/pod-uid", ConsistOf(string(pod.UID)))),
		HaveField("Extra", HaveKeyWithValue("authentication.kubernetes.io/node-name", ConsistOf("node-1"))),
	))
	due, err := time.Parse(time.RFC3339, first.Annotations[keys.RenewAt])
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(due).To(SatisfyAll(BeTemporally(">", before.Add(798*time.Second)), BeTemporally("<=", time.Now().Add(800*time.Second))))

	s.above.remove(pod)
	await[*corev1.Pod](s.below, "web", podTerminating())
	change(s.below, name, func(secret *corev1.Secret) {
		secret.Annotations[keys.RenewAt] = time.Now().Add(2 * time.Second).UTC().Format(time.RFC3339)
	})
	s.below.remove(await[*corev1.Secret](s.below, name, HaveField("Data", Not(Equal(first.Data)))))
	await[*corev1.Secret](s.below, name)

	change(s.below, "web", func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }, "status")
	s.Eventually(absent[*corev1.Secret](s.below, name)).Should(BeTrue())
}

func TestTokenThatCannotBeIssuedIsExplained(t *testing.T) {
	t.Parallel()
	s := newSpace(t, hardened)
	pod := s.podWithToken("web")
	pod.Spec.ServiceAccountName = "late"
	s.above.create(pod)
	s.schedule("web", "node-1")
	s.Eventually(s.warnings("web")).Should(ContainElement(ContainSubstring(`"late" not found`)))
	s.above.create(&corev1.ServiceAccount{ObjectMeta: s.above.named("late")})
	await[*corev1.Secret](s.below, podtranslate.TokenSecret(pod.UID))
}
