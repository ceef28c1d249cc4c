//go:build e2e && long

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const (
	maxGap = 5 * time.Second
	// writeTimeout is when the writer gives up on one request and sends it again.
	writeTimeout = time.Second
)

// whileWriting has a client make numbered objects, ten a second, for as long as act takes. It fails the test if one that
// was acknowledged is missing, or if two acknowledgements are too far apart. The client never learns a new CA.
func (p *plane) whileWriting(what string, act func()) {
	p.THelper()
	s := p.lastingSpace("writes-" + rand.String(5))
	s.create(&rbacv1.RoleBinding{
		ObjectMeta: s.named("writer"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: "default"}},
	})
	token, err := p.api.CoreV1().ServiceAccounts(s.namespace).CreateToken(p.ctx, "default", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	p.Expect(err).NotTo(HaveOccurred())
	config := rest.AnonymousClientConfig(p.config)
	config.BearerToken = token.Status.Token
	objects := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(s.namespace)
	p.Eventually(func() (*corev1.ConfigMapList, error) { return objects.List(p.ctx, metav1.ListOptions{}) }).ShouldNot(BeNil())

	ctx, stop := context.WithCancel(p.ctx)
	var writer sync.WaitGroup
	defer func() { stop(); writer.Wait() }()
	began, acknowledged, longest, cause := time.Now(), 0, time.Duration(0), ""
	writer.Go(func() {
		var failure error
		// It ends on an acknowledgement, so that a gap at the end counts too.
		for last := began; (ctx.Err() == nil || failure != nil) && p.ctx.Err() == nil && time.Since(last) < waitTimeout; time.Sleep(100 * time.Millisecond) {
			request, cancel := context.WithTimeout(p.ctx, writeTimeout)
			_, err := objects.Create(request, &corev1.ConfigMap{ObjectMeta: s.named("n" + strconv.Itoa(acknowledged))}, metav1.CreateOptions{})
			cancel()
			if gap := time.Since(last); gap > longest {
				longest, cause = gap, fmt.Sprintf("from %s, last error: %v", last.Format(time.TimeOnly), cmp.Or(failure, err))
			}
			failure = err
			if err == nil || apierrors.IsAlreadyExists(err) {
				acknowledged, last, failure = acknowledged+1, time.Now(), nil
			}
		}
	})
	act()
	time.Sleep(time.Second)
	stop()
	writer.Wait()

	stored, err := objects.List(p.ctx, metav1.ListOptions{})
	p.Expect(err).NotTo(HaveOccurred())
	lost := sets.New[string]()
	for i := range acknowledged {
		lost.Insert("n" + strconv.Itoa(i))
	}
	for _, object := range stored.Items {
		lost.Delete(object.Name)
	}
	p.t.Logf("%s: %.0f s, %d writes, %d lost, longest gap %.1f s (%s)", what, time.Since(began).Seconds(), acknowledged, len(lost), longest.Seconds(), cause)
	if len(lost) > 0 || longest > maxGap || acknowledged == 0 {
		p.t.Errorf("%s: writes were lost, or the gap is over %s", what, maxGap)
	}
}

// sidecar is a pod spec's patch for a shell that sees the other container's processes.
const sidecar = `{shareProcessNamespace: true, containers: [{name: shell, image: "` + busybox + `", command: [sleep, "9999"]%s}]}`

// withAndWithoutKills runs a test twice. The second time, interrupt kills the manager with SIGKILL.
func withAndWithoutKills(t *testing.T, test func(t *testing.T, interrupt func())) {
	t.Run("undisturbed", func(t *testing.T) { test(t, func() {}) })
	t.Run("manager killed", func(t *testing.T) {
		g := NewWithT(t)
		manager := func(ctx context.Context, args ...string) (string, error) {
			return super.kubectl(ctx, append([]string{"-n", providerNamespace}, args...)...)
		}
		const deployment = "deployment/nested-manager"
		// A short lease spares the test a minute at each kill.
		patch := fmt.Sprintf(sidecar, `, securityContext: {runAsUser: 65532, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}, `+
			`{name: manager, args: [--leader-elect, --leader-elect-lease-duration=8s, --leader-elect-renew-deadline=6s, --leader-elect-retry-period=1s]`)
		g.Expect(manager(t.Context(), "patch", deployment, "-p", "spec: {template: {spec: "+patch+"}}")).To(ContainSubstring("patched"))
		t.Cleanup(func() {
			g.Expect(manager(context.Background(), "rollout", "undo", deployment)).To(ContainSubstring("rolled back"))
			g.Expect(manager(context.Background(), "rollout", "status", deployment)).To(ContainSubstring("successfully"))
		})
		g.Expect(manager(t.Context(), "rollout", "status", deployment)).To(ContainSubstring("successfully"))
		test(t, func() {
			g.Eventually(func() (string, error) {
				return manager(t.Context(), "exec", deployment, "-c", "shell", "--", "sh", "-c", "killall -9 manager && echo killed")
			}).Should(Equal("killed\n"))
			// A new pod has no back-off from the kills before.
			g.Expect(manager(t.Context(), "delete", "pod", "-l", "app.kubernetes.io/name=nested-manager", "--wait=false")).To(ContainSubstring("deleted"))
		})
	})
}
