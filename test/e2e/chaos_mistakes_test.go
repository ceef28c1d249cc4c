//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// operatorMistakes must be refused or harmless. Which of the two does not matter, as the invariants judge the result.
var operatorMistakes = []fault{
	mistake("delete the NestedCluster", 3, "delete nestedcluster NAME --wait=false"),
	mistake("delete the NestedControlPlane", 3, "delete nestedcontrolplane NAME --wait=false"),
	mistake("delete etcd's claim", 3, "delete persistentvolumeclaim data-NAME-etcd-0 --wait=false"),
	mistake("misspell a time", 2, `patch nestedcontrolplane NAME --type=merge -p {"spec":{"rollout":{"after":"2027-01-02t06:00:00z"}}}`),
	{"take health checks from anonymous users", 2, func(s *injector, v *chaosTenant, _ *rand.Rand) bool {
		ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
		defer cancel()
		_, err := v.kubectl(ctx, "patch", "clusterrolebinding", "system:public-info-viewer", "--type=merge", "-p",
			`{"metadata": {"annotations": {"rbac.authorization.kubernetes.io/autoupdate": "false"}}, "subjects": [{"kind": "Group", "name": "system:authenticated"}]}`)
		return err == nil
	}},
}

// mistake runs kubectl on the super cluster, with the tenant's name for NAME. It counts as injected if it was accepted
// or refused.
func mistake(name string, weight int, command string) fault {
	return fault{name, weight, func(s *injector, v *chaosTenant, _ *rand.Rand) bool {
		ctx, cancel := context.WithTimeout(s.ctx, 2*callTimeout)
		defer cancel()
		_, err := super.kubectl(ctx, append(strings.Fields(strings.ReplaceAll(command, "NAME", v.meta.Name)), "-n", v.meta.Namespace)...)
		return err == nil || strings.Contains(err.Error(), "(Forbidden)") || strings.Contains(err.Error(), " is invalid")
	}}
}

// mishandledTenant is a tenant with data on a volume, in a super namespace of its own.
type mishandledTenant struct {
	*plane
	// secret is an object in its etcd.
	secret *corev1.Secret
}

func newMishandled(t *testing.T, profile string) *mishandledTenant {
	namespace := superNamespace(t)
	createPlane(t, namespace, "oak", "{featureGates: {ContainerStopSignals: true}}", "--profile="+profile)
	m := &mishandledTenant{plane: awaitPlane(t, namespace, "oak")}
	s := m.lastingSpace("work")
	s.keep("db", "kept")
	m.secret = &corev1.Secret{ObjectMeta: s.named("word"), StringData: map[string]string{"word": "kept"}}
	s.create(m.secret)
	return m
}

// makeAndUndoMistake makes one mistake while faults are injected, undoes it as an operator would, and returns its name.
func (m *mishandledTenant) makeAndUndoMistake(ctx context.Context, random *rand.Rand, seed uint64) (string, error) {
	time.Sleep(time.Duration(random.IntN(15)) * time.Second)
	pause := time.Duration(random.IntN(8000)) * time.Millisecond
	switch seed % 3 {
	case 1:
		return "delete a Cluster, and undelete it", m.deleteAndUndelete(ctx, &clusterv1.Cluster{ObjectMeta: m.meta}, pause)
	case 2:
		return "delete a Cluster's namespace, and undelete it", m.deleteAndUndelete(ctx, m.namespace(), pause)
	}
	const name = "put a tenant to sleep, and wake it"
	if err := m.retryCommand(ctx, "sleep"); err != nil {
		return name, err
	}
	time.Sleep(pause)
	return name, m.retryCommand(ctx, "wake")
}

func (m *mishandledTenant) namespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.meta.Namespace}}
}

func (m *mishandledTenant) deleteAndUndelete(ctx context.Context, obj client.Object, pause time.Duration) error {
	err := retry(ctx, func(ctx context.Context) error {
		err := super.Delete(ctx, obj)
		if apierrors.IsNotFound(err) {
			return nil
		}
		return fmt.Errorf("%s is still there: %w", describe(obj), err)
	})
	if err != nil {
		return err
	}
	time.Sleep(pause)
	if err := retry(ctx, func(ctx context.Context) error { return client.IgnoreAlreadyExists(super.Create(ctx, m.namespace())) }); err != nil {
		return err
	}
	return m.retryCommand(ctx, "undelete")
}

// retryCommand runs a command of the plugin until it succeeds. An attempt whose answer was lost may have done the work.
func (m *mishandledTenant) retryCommand(ctx context.Context, command string) error {
	return retry(ctx, func(ctx context.Context) error {
		_, err := super.kubectl(ctx, "nested", command, m.meta.Name, "-n", m.meta.Namespace)
		if command == "undelete" && err != nil && super.Get(ctx, client.ObjectKey{Namespace: m.meta.Namespace, Name: m.meta.Name}, &clusterv1.Cluster{}) == nil {
			return nil
		}
		return err
	})
}

// retry returns the last error if no attempt succeeds in time.
func retry(ctx context.Context, attempt func(context.Context) error) (last error) {
	_ = wait.PollUntilContextTimeout(ctx, time.Second, 3*waitTimeout, true, func(ctx context.Context) (bool, error) {
		last = attempt(ctx)
		return last == nil, nil
	})
	return last
}

func (m *mishandledTenant) expectWhole(t *testing.T) {
	p := awaitPlane(t, m.meta.Namespace, m.meta.Name)
	p.Expect(p.mapping).To(Equal(m.mapping))
	p.Expect(p.controlPlane()).To(HaveField("Spec.FeatureGates", HaveKey("ContainerStopSignals")))
	p.Eventually(read(p.ctx, p, m.secret.DeepCopy())).Should(And(HaveField("UID", m.secret.UID), HaveField("Data", HaveKeyWithValue("word", []byte("kept")))))
	p.Eventually(p.space("work").kept("db")).Should(Equal("kept\n"))
}
