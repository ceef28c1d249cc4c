//go:build e2e

package e2e

import (
	"net"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const curl = "curl --silent --show-error --max-time 5 "

// webServer answers /hostname with its pod's name.
const webServer = "exec /agnhost netexec --http-port=8080 --udp-port=-1"

func TestADeploymentAnswersThroughItsService(t *testing.T) {
	t.Parallel()
	red, _ := sharedTenants(t)
	s := newSpace(t, red)
	labels := map[string]string{"app": "web"}
	deployment := &appsv1.Deployment{ObjectMeta: s.named("web"), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(2)),
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: podSpec(agnhost, webServer)},
	}}
	service := &corev1.Service{ObjectMeta: s.named("web"), Spec: corev1.ServiceSpec{
		Selector: labels, Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(8080)}},
	}}
	s.create(deployment, service)
	s.start(s.pod("client", agnhost, ""))
	s.Eventually(read(s.ctx, s, deployment)).Should(HaveField("Status.AvailableReplicas", BeEquivalentTo(2)))

	fullName := "web." + s.namespace + ".svc.cluster.local"
	for _, host := range []string{service.Spec.ClusterIP, "web", "web." + s.namespace, fullName} {
		s.Eventually(s.sh("client", curl+"http://"+net.JoinHostPort(host, "80")+"/hostname")).Should(HavePrefix("web-"), host)
	}
	s.Eventually(s.sh("client", "dig +short "+fullName)).Should(Equal(service.Spec.ClusterIP + "\n"))
	s.Expect(read(s.ctx, super, &corev1.Service{ObjectMeta: s.copyMeta("web")})()).To(HaveField("Spec.ClusterIP", service.Spec.ClusterIP))
}

func TestAnInClusterClientTalksToTheTenantUnderItsRBAC(t *testing.T) {
	inEachPlacement(t, testInClusterClient)
}

func testInClusterClient(_ *testing.T, s *space) {
	// No pod uses it, so only the tenant's API server has it.
	s.create(&corev1.ConfigMap{ObjectMeta: s.named("secret-word"), Data: map[string]string{"word": "swordfish"}})
	s.start(s.pod("client", agnhost, ""))

	servers := []string{"$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT", "kubernetes.default.svc"}
	get := func(server string) func() (string, error) {
		return s.sh("client", "cd /var/run/secrets/kubernetes.io/serviceaccount && "+curl+
			`--cacert ca.crt --header "Authorization: Bearer $(cat token)" --write-out 'status %{http_code}' `+
			`"https://`+server+`/api/v1/namespaces/$(cat namespace)/configmaps/secret-word"`)
	}
	for _, server := range servers {
		s.Eventually(get(server)).Should(And(HaveSuffix("status 403"), ContainSubstring("system:serviceaccount:"+s.namespace+":default")), server)
	}

	s.create(
		&rbacv1.Role{ObjectMeta: s.named("reader"), Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get"},
		}}},
		&rbacv1.RoleBinding{
			ObjectMeta: s.named("reader"),
			RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: "reader"},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: s.namespace, Name: "default"}},
		},
	)
	for _, server := range servers {
		s.Eventually(get(server)).Should(And(HaveSuffix("status 200"), ContainSubstring("swordfish")), server)
	}
}
