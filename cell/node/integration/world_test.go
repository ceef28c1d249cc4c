package integration

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/clouds"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

// world is one test's cloud, with a class, a tenant and a namespace that all have the same name.
type world struct {
	*WithT
	ctx  context.Context
	name string
	kind clouds.Kind
	fake iaas.Cloud
	// cloud is the same, if it is EC2.
	cloud       *ec2.Cloud
	class       *infrav1.CellClass
	credentials *corev1.Secret
	// offline keeps new VMs from connecting to the cell node.
	offline atomic.Bool
	// gate holds calls of one action, and hanging counts them.
	gate    atomic.Pointer[gate]
	hanging atomic.Int32

	mu  sync.Mutex
	vms []*vm
}

func newWorld(t testing.TB, changes ...func(*infrav1.CellClassSpec)) *world {
	return newWorldOn(t, clouds.AWS, changes...)
}

// newWorldOn checks in the end that deleting the class leaves nothing in the cloud.
func newWorldOn(t testing.TB, kind clouds.Kind, changes ...func(*infrav1.CellClassSpec)) *world {
	w := &world{WithT: NewWithT(t), ctx: context.Background(), name: "test-" + rand.String(6), kind: kind}
	w.fake = kind.New(w.boot, clouds.NewRange())
	w.cloud, _ = w.fake.(*ec2.Cloud)
	endpoint := httptest.NewServer(w)
	t.Cleanup(endpoint.Close)
	t.Cleanup(w.fake.Close)

	w.class = &infrav1.CellClass{ObjectMeta: metav1.ObjectMeta{Name: w.name}, Spec: kind.Class(endpoint.URL, w.name)}
	w.class.Spec.NodeAddress = running.Link
	for _, change := range changes {
		change(&w.class.Spec)
	}
	w.credentials = &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: installed.Namespace, Name: w.name},
		Data:       kind.Credentials(true),
	}
	w.create(w.credentials, w.class, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.name, Labels: map[string]string{keys.Tenant: w.name}}})
	t.Cleanup(func() {
		w.fake.SetFaults(ec2.Faults{})
		w.Expect(client.IgnoreNotFound(super.Admin.Delete(w.ctx, w.class))).To(Succeed())
		w.Eventually(gone(w.class)).Should(BeTrue())
		w.Expect(w.fake.VMs()).NotTo(ContainElement(HaveField("Gone", false)))
		w.Expect(w.fake.PeerGroups()).To(BeEmpty())
	})
	await(w, w.class, HaveField("Status.Conditions", ContainElement(HaveField("Status", metav1.ConditionTrue))))
	return w
}

type gate struct {
	action string
	open   chan struct{}
}

// hang keeps calls of an action from the cloud until the result is called.
func (w *world) hang(action string) (resume func()) {
	g := &gate{action, make(chan struct{})}
	w.gate.Store(g)
	return func() { close(g.open) }
}

func (w *world) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	if g := w.gate.Load(); g != nil {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte("Action="+g.action)) {
			w.hanging.Add(1)
			<-g.open
		}
	}
	w.fake.ServeHTTP(rw, r)
}

func (w *world) boot(ctx context.Context, machine ec2.Machine) error {
	v, err := newVM(machine, w.kind.Proof(machine))
	if err != nil {
		return err
	}
	w.mu.Lock()
	v.cut.Store(w.offline.Load())
	w.vms = append(w.vms, v)
	w.mu.Unlock()
	v.run(ctx)
	return nil
}

func (w *world) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.name, Name: name}
}

// pod returns one that is bound to the node, to be changed and then created.
func (w *world) pod(name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: w.named(name), Spec: oneContainer()}
	pod.Annotations, pod.Spec.NodeName = map[string]string{keys.CellClass: w.name}, names.CellNode
	return pod
}

func (w *world) create(objects ...client.Object) {
	w.THelper()
	for _, obj := range objects {
		w.Expect(super.Admin.Create(w.ctx, obj)).To(Succeed())
	}
}

func (w *world) remove(obj client.Object, options ...client.DeleteOption) {
	w.THelper()
	w.Expect(super.Admin.Delete(w.ctx, obj, options...)).To(Succeed())
}

// run creates the pod and returns the VM that runs it.
func (w *world) run(pod *corev1.Pod) *vm {
	w.THelper()
	w.create(pod)
	await(w, pod, inPhase(corev1.PodRunning))
	return w.vmsOf(pod)[0]
}

// vmsOf returns every VM that was ever launched for the pod, or shown it.
func (w *world) vmsOf(pod *corev1.Pod) []*vm {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.vms), func(v *vm) bool {
		shown := v.shownPod()
		return v.agent.Cell != string(pod.UID) && (shown == nil || shown.UID != pod.UID)
	})
}

// connectAll lets every VM reach the cell node.
func (w *world) connectAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.offline.Store(false)
	for _, v := range w.vms {
		v.cut.Store(false)
	}
}

func (w *world) alive() []ec2.Instance {
	return slices.DeleteFunc(w.cloud.Instances(), func(i ec2.Instance) bool { return i.State == ec2.Terminated })
}

func (w *world) events(obj client.Object) func() ([]corev1.Event, error) {
	return func() ([]corev1.Event, error) {
		var events corev1.EventList
		err := super.Admin.List(w.ctx, &events, client.MatchingFields{"involvedObject.uid": string(obj.GetUID())})
		return events.Items, err
	}
}

func cellOf(pod *corev1.Pod) *infrav1.Cell {
	return &infrav1.Cell{ObjectMeta: metav1.ObjectMeta{Name: string(pod.UID)}}
}

// current returns a function for Eventually and Consistently that reads an object anew.
func current[T client.Object](obj T) func() (T, error) {
	return func() (T, error) {
		fresh := reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
		return fresh, super.Admin.Get(context.Background(), client.ObjectKeyFromObject(obj), fresh)
	}
}

func gone[T client.Object](obj T) func() bool {
	return func() bool {
		_, err := current(obj)()
		return apierrors.IsNotFound(err)
	}
}

// await returns the object once it satisfies the matchers.
func await[T client.Object](w *world, obj T, matchers ...OmegaMatcher) (now T) {
	w.THelper()
	w.Eventually(func() (_ T, err error) {
		now, err = current(obj)()
		return now, err
	}).Should(SatisfyAll(matchers...))
	return now
}

// change patches an object.
func change[T client.Object](w *world, obj T, edit func(T)) {
	w.THelper()
	before := await(w, obj)
	changed := before.DeepCopyObject().(T)
	edit(changed)
	w.Expect(super.Admin.Patch(w.ctx, changed, client.MergeFrom(before))).To(Succeed())
}

func inPhase(phase corev1.PodPhase) OmegaMatcher { return HaveField("Status.Phase", phase) }

func held(reason, text string) OmegaMatcher {
	return HaveField("Status.ContainerStatuses", ConsistOf(HaveField("State.Waiting",
		SatisfyAll(Not(BeNil()), HaveField("Reason", reason), HaveField("Message", ContainSubstring(text))))))
}

func hasCondition(of corev1.PodConditionType, status corev1.ConditionStatus) OmegaMatcher {
	return WithTransform(func(pod *corev1.Pod) corev1.ConditionStatus { return condition(pod, of).Status }, Equal(status))
}
