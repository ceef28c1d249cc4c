package integration

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func TestOnlyTheLaunchedVMEnrolsAndOnlyOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	neighbour := w.run(w.pod("neighbour"))
	w.offline.Store(true)
	pod := w.pod("web")
	w.create(pod)
	await(w, pod, held("ContainerCreating", "t3.nano"))
	w.Eventually(func() []*vm { return w.vmsOf(pod) }).Should(HaveLen(1))
	v := w.vmsOf(pod)[0]
	stranger, err := newKey()
	w.Expect(err).NotTo(HaveOccurred())

	signed, err := base64.StdEncoding.DecodeString(string(neighbour.proof))
	w.Expect(signed, err).To(ContainSubstring(neighbour.ID))
	forged := base64.StdEncoding.EncodeToString(bytes.ReplaceAll(signed, []byte(neighbour.ID), []byte(v.ID)))
	for name, proof := range map[string][]byte{"none": nil, "another VM's": neighbour.proof, "forged": []byte(forged)} {
		w.Expect(v.dial(w.ctx, stranger, link.Hello{Cell: v.agent.Cell, Proof: proof})).Error().To(MatchError(ContainSubstring("refused")), name)
	}
	v.cut.Store(false)
	await(w, pod, inPhase(corev1.PodRunning))
	hello := link.Hello{Cell: v.agent.Cell, Proof: v.proof}
	w.Expect(v.dial(w.ctx, stranger, hello)).Error().To(MatchError(ContainSubstring("refused")), "the right proof, a second time")
	w.Expect(v.dial(w.ctx, neighbour.key, hello)).Error().To(MatchError(ContainSubstring("refused")), "another cell's key")
}

func (w *world) service(name, tenant string) *corev1.Service {
	service := &corev1.Service{ObjectMeta: w.named(name), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	if tenant != "" {
		service.Labels = map[string]string{keys.Tenant: tenant}
	}
	slice := &discoveryv1.EndpointSlice{ObjectMeta: w.named(name), AddressType: discoveryv1.AddressTypeIPv4}
	slice.Labels = map[string]string{discoveryv1.LabelServiceName: name}
	w.create(service, slice)
	return service
}

func TestACellSeesItsPodsObjectsAndNoOthers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	named, pull := &corev1.Secret{ObjectMeta: w.named("named")}, &corev1.Secret{ObjectMeta: w.named("pull")}
	w.create(named, pull, &corev1.Secret{ObjectMeta: w.named("other")}, &corev1.ConfigMap{ObjectMeta: w.named("named")})
	own, api, foreign := w.service("own", w.name), w.service("api", ""), w.service("foreign", "another")
	w.service("shared", "")
	w.service("private", "")

	pod := w.pod("web")
	pod.Labels = map[string]string{keys.Tenant: "another"}
	pod.Annotations[keys.CellServices] = strings.Join([]string{api.Spec.ClusterIP, w.name + "/shared", w.name + "/foreign", foreign.Spec.ClusterIP, "tenant:another", "tenant:"}, ",")
	pod.Spec.NodeSelector, pod.Spec.ImagePullSecrets = map[string]string{keys.CellNode: "true"}, []corev1.LocalObjectReference{{Name: "pull"}}
	pod.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "named"}}}}
	pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "late"}}}}
	v := w.run(pod)
	seen := func() []string { return slices.Collect(maps.Keys(v.seen())) }
	always := []string{"secrets/named", "services/api", "endpointslices/api", "services/shared", "endpointslices/shared"}
	w.Expect(seen()).To(ConsistOf(slices.Concat(always, []string{"secrets/pull", "services/own", "endpointslices/own"})))
	w.Expect(v.shownPod().Spec.NodeSelector).To(BeEmpty())

	t.Log("changes follow")
	w.create(&corev1.ConfigMap{ObjectMeta: w.named("late")})
	w.service("new", w.name)
	w.remove(pull)
	w.remove(own)
	w.Eventually(seen).Should(ConsistOf(slices.Concat(always, []string{"configmaps/late", "services/new", "endpointslices/new"})))
	change(w, named, func(s *corev1.Secret) { s.Data = map[string][]byte{"key": []byte("new")} })
	w.Eventually(v.seen).Should(HaveKeyWithValue("secrets/named", HaveField("Data", HaveKey("key"))))
	change(w, &discoveryv1.EndpointSlice{ObjectMeta: w.named("api")}, func(s *discoveryv1.EndpointSlice) {
		s.Endpoints = []discoveryv1.Endpoint{{Addresses: []string{"192.0.2.1"}}}
	})
	w.Eventually(v.seen).Should(HaveKeyWithValue("endpointslices/api", HaveField("Endpoints", HaveLen(1))))
}

func TestACellWritesOnlyWhatItsKubeletWould(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.create(&corev1.ServiceAccount{ObjectMeta: w.named("app")})
	pod := w.pod("web")
	pod.Spec.ServiceAccountName, pod.Spec.Containers[0].Resources.Requests = "app", limits(corev1.ResourceCPU, "1")
	pod.Spec.Volumes = []corev1.Volume{{Name: "token", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Audience: "vault", ExpirationSeconds: new(int64(600)), Path: "token"}},
	}}}}}
	v := w.run(pod)
	event := func(uid, message string, count int) string {
		return fmt.Sprintf(`{"metadata": {"name": "e"}, "involvedObject": {"uid": %q}, "reason": "Pulled", "message": %q, "count": %d}`, uid, message, count)
	}
	claiming := func(cpu string) string {
		return fmt.Sprintf(`{"status": {"containerStatuses": [{"name": "main", "allocatedResources": {"cpu": %q}}]}}`, cpu)
	}
	for _, c := range []struct {
		method, path, body string
		want               int
	}{
		{http.MethodGet, "/api/v1/secrets", "", http.StatusForbidden},
		{http.MethodPut, link.PodPath, "{}", http.StatusForbidden},
		{http.MethodDelete, link.PodPath, "", http.StatusForbidden},
		{http.MethodPatch, link.StatusPath, `{"status": {"podIP": "192.0.2.1"}}`, http.StatusForbidden},
		{http.MethodPatch, link.StatusPath, `{"status": {"podIPs": [{"ip": "192.0.2.1"}]}}`, http.StatusForbidden},
		{http.MethodPatch, link.StatusPath, `{"status": {"hostIP": "192.0.2.1"}}`, http.StatusForbidden},
		{http.MethodPatch, link.StatusPath, `{"status": `, http.StatusBadRequest},
		{http.MethodPatch, link.StatusPath, `{"status": {"message": "` + strings.Repeat("x", 129<<10) + `"}}`, http.StatusBadRequest},
		{http.MethodPatch, link.StatusPath, claiming("1e-2000000000"), http.StatusBadRequest},
		{http.MethodPatch, link.StatusPath, claiming("256"), http.StatusOK},
		{http.MethodPatch, link.StatusPath, `{"metadata": {"labels": {"app": "bank"}}, "status": {"message": "hello"}}`, http.StatusOK},
		{http.MethodPost, link.TokenPath, `{"spec": {"expirationSeconds": 600}}`, http.StatusForbidden},
		{http.MethodPost, link.TokenPath, `{"spec": {"audiences": ["vault"], "expirationSeconds": 86400}}`, http.StatusForbidden},
		{http.MethodPost, link.EventPath, event("another", "no", 1), http.StatusForbidden},
		{http.MethodPost, link.EventPath, event(string(pod.UID), "once", 1), http.StatusOK},
		{http.MethodPost, link.EventPath, event(string(pod.UID), "twice", 2), http.StatusOK},
	} {
		code, body := v.call(w.ctx, c.method, c.path, c.body)
		w.Expect(code).To(Equal(c.want), "%s %s %.80s: %s", c.method, c.path, c.body, body)
	}
	await(w, pod, HaveField("Status.Message", "hello"), HaveField("Labels", BeEmpty()), HaveField("Status.PodIP", v.PodIP.String()),
		HaveField("Status.ContainerStatuses", ConsistOf(HaveField("AllocatedResources", limits(corev1.ResourceCPU, "1")))))
	w.Expect(w.events(pod)()).To(ContainElement(SatisfyAll(HaveField("Message", "twice"), HaveField("Count", BeEquivalentTo(2)))))

	var token authenticationv1.TokenRequest
	_, body := v.call(w.ctx, http.MethodPost, link.TokenPath, `{"spec": {"audiences": ["vault"], "expirationSeconds": 600}}`)
	w.Expect(json.Unmarshal(body, &token)).To(Succeed())
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token.Status.Token, Audiences: []string{"vault"}}}
	w.create(review)
	w.Expect(review.Status.User.Extra).To(HaveKeyWithValue("authentication.kubernetes.io/pod-uid", ConsistOf(string(pod.UID))))

	t.Log("events are rationed")
	w.Eventually(func() (refused bool) {
		for i := 0; i < 20 && !refused; i++ {
			code, _ := v.call(w.ctx, http.MethodPost, link.EventPath, event(string(pod.UID), "flood", 3))
			refused = code == http.StatusBadRequest
		}
		return refused
	}).Should(BeTrue())
}
