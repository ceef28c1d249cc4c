//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// plane is a tenant whose control plane a test may disturb.
type plane struct {
	*WithT
	*tenant
	t   *testing.T
	ctx context.Context
}

// newPlane makes a ready tenant in a super namespace. Spec is YAML that is merged into its control plane's.
func newPlane(t *testing.T, namespace, name, spec string) *plane {
	t.Helper()
	createPlane(t, namespace, name, spec)
	return awaitPlane(t, namespace, name)
}

func createPlane(t *testing.T, namespace, name, spec string, flags ...string) {
	t.Helper()
	g, ctx := NewWithT(t), t.Context()
	manifests, err := super.kubectl(ctx, append([]string{"nested", "create", name, "-n", namespace, "--dry-run", "-o", "yaml"}, flags...)...)
	g.Expect(err).NotTo(HaveOccurred())
	documents := strings.Split(manifests, "---\n")
	cp := &controlplanev1.NestedControlPlane{}
	g.Expect(yaml.Unmarshal([]byte(documents[1]), cp)).To(Succeed())
	g.Expect(yaml.UnmarshalStrict([]byte(spec), &cp.Spec)).To(Succeed())
	g.Expect(super.Create(ctx, cp)).To(Succeed())
	g.Expect(super.command(ctx, documents[0]+"---\n"+documents[2], "kubectl", "create", "-f", "-")).To(ContainSubstring("created"))
}

// awaitPlane connects to a tenant once its spec is in effect and its pods can run.
func awaitPlane(t *testing.T, namespace, name string) *plane {
	t.Helper()
	p := &plane{WithT: NewWithT(t), t: t, ctx: t.Context(), tenant: &tenant{meta: metav1.ObjectMeta{Namespace: namespace, Name: name}}}
	p.settle()
	p.Eventually(func() (string, error) { return super.kubectl(p.ctx, "nested", "list", "-n", namespace) }).Should(MatchRegexp(`(?m)^%s +Ready `, name))
	p.reopen()
	return p
}

// reopen takes a new kubeconfig.
func (p *plane) reopen() {
	p.THelper()
	var err error
	p.tenant, err = openTenant(p.ctx, p.meta.Namespace, p.meta.Name)
	p.Expect(err).NotTo(HaveOccurred())
}

func (p *plane) controlPlane() (*controlplanev1.NestedControlPlane, error) {
	return read(p.ctx, super, &controlplanev1.NestedControlPlane{ObjectMeta: p.meta})()
}

// change merges YAML into the control plane's spec.
func (p *plane) change(format string, args ...any) {
	p.THelper()
	p.Expect(p.tryChange(fmt.Sprintf(format, args...))).To(Succeed())
}

func (p *plane) tryChange(spec string) error {
	_, err := p.admin("patch", "nestedcontrolplane", p.meta.Name, "--type=merge", "-p", "spec: "+spec)
	return err
}

// settle waits until the spec is in effect.
func (p *plane) settle(more ...OmegaMatcher) {
	p.THelper()
	p.await(append(more, haveCondition("Ready", "True"))...)
}

// await waits for a status that is about the present spec. A failure shows no more than the status.
func (p *plane) await(matchers ...OmegaMatcher) {
	p.THelper()
	p.Eventually(func() error {
		cp, err := p.controlPlane()
		if err != nil {
			return err
		}
		if ok, err := And(matchers...).Match(cp); err != nil || !ok || cp.Status.ObservedGeneration != cp.Generation {
			status, _ := yaml.Marshal(cp.Status)
			return fmt.Errorf("the status is\n%s", status)
		}
		return nil
	}, 5*time.Minute).Should(Succeed())
}

// admin runs kubectl in the tenant's namespace of the super cluster.
func (p *plane) admin(args ...string) (string, error) {
	// A plugin's name has to come first, and what follows -- is another command's.
	at := slices.Index(append(args, "--"), "--")
	return super.kubectl(p.ctx, slices.Insert(slices.Clone(args), at, "-n", p.meta.Namespace)...)
}

// nested runs a command of the plugin on the tenant, and returns what it prints.
func (p *plane) nested(command string, flags ...string) string {
	p.THelper()
	out, err := p.admin(append([]string{"nested", command, p.meta.Name}, flags...)...)
	p.Expect(err).NotTo(HaveOccurred())
	return out
}

// running returns a function for Eventually that names the pods which run for the tenant, its control plane's included.
func (p *plane) running() (names []string, err error) {
	var own, plane corev1.PodList
	err = errors.Join(super.List(p.ctx, &own, client.MatchingLabels{keys.Tenant: p.mapping.ID}),
		super.List(p.ctx, &plane, client.InNamespace(p.meta.Namespace), client.MatchingLabels{keys.ControlPlane: p.meta.Name}))
	for _, pod := range append(own.Items, plane.Items...) {
		names = append(names, pod.Name)
	}
	return names, err
}

// lastingSpace is a namespace that is left as it is, since the tenant may be gone or another by the end.
func (p *plane) lastingSpace(name string) *space {
	p.THelper()
	s := p.space(name)
	s.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	s.Eventually(read(s.ctx, s, &corev1.ServiceAccount{ObjectMeta: s.named("default")})).ShouldNot(BeNil())
	return s
}

func (p *plane) space(name string) *space {
	return &space{WithT: p.WithT, tenant: p.tenant, ctx: p.ctx, namespace: name}
}

// keep starts a StatefulSet whose one pod has the word on its volume, and returns the volume's name.
func (s *space) keep(name, word string) string {
	s.THelper()
	selector, template := labelled(name, podSpec(busybox, ""))
	template.Spec.Volumes = nil
	s.create(&appsv1.StatefulSet{ObjectMeta: s.named(name), Spec: appsv1.StatefulSetSpec{
		Selector: selector, Template: template,
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "scratch"}, Spec: smallClaim()}},
	}})
	s.Eventually(s.sh(name+"-0", "echo "+word+" >> /scratch/word; echo done")).Should(Equal("done\n"))
	_, volume := s.awaitBound("scratch-" + name + "-0")
	return volume.Name
}

// kept returns a function for Eventually that reads what keep wrote.
func (s *space) kept(name string) func() (string, error) { return s.sh(name+"-0", "cat /scratch/word") }
