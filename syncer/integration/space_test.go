package integration

import (
	"context"
	"reflect"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// space is one test's namespace in a tenant.
type space struct {
	*WithT
	tenant *tenant
	ctx    context.Context
	// inTenant and inSuper are the namespace on the two sides.
	inTenant, inSuper side
}

// side is a namespace of one API server. For what is cluster-scoped the namespace is ignored.
type side struct {
	client.Client
	g         *WithT
	ctx       context.Context
	namespace string
}

func newSpace(t *testing.T, in *tenant) *space {
	t.Helper()
	g, ctx, name := NewWithT(t), t.Context(), "test-"+rand.String(6)
	g.Expect(in.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})).To(Succeed())
	g.Expect(in.furnish(ctx, name)).To(Succeed())
	s := &space{WithT: g, tenant: in, ctx: ctx, inTenant: side{in, g, ctx, name}, inSuper: side{super.Admin, g, ctx, in.Namespace(name)}}
	await[*corev1.Namespace](s.inSuper, s.inSuper.namespace)
	return s
}

func (s side) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

func (s side) create(objects ...client.Object) {
	s.g.THelper()
	for _, obj := range objects {
		s.g.Expect(s.Create(s.ctx, obj)).To(Succeed())
	}
}

func (s side) remove(obj client.Object, options ...client.DeleteOption) {
	s.g.THelper()
	s.g.Expect(s.Delete(s.ctx, obj, options...)).To(Succeed())
}

// get returns a function for Eventually and Consistently that reads an object.
func get[T client.Object](s side, name string) func() (T, error) {
	return func() (T, error) {
		obj := reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
		return obj, s.Get(s.ctx, client.ObjectKey{Namespace: s.namespace, Name: name}, obj)
	}
}

// absent returns a function for Eventually and Consistently that is true while there is no such object.
func absent[T client.Object](s side, name string) func() bool {
	return func() bool {
		_, err := get[T](s, name)()
		return apierrors.IsNotFound(err)
	}
}

// await returns an object once it exists and satisfies the matchers.
func await[T client.Object](s side, name string, matchers ...OmegaMatcher) (obj T) {
	s.g.THelper()
	s.g.Eventually(func() (_ T, err error) {
		obj, err = get[T](s, name)()
		return obj, err
	}).Should(SatisfyAll(matchers...))
	return obj
}

// change edits an object, or one of its subresources, and returns the result.
func change[T client.Object](s side, name string, edit func(T), subresource ...string) (obj T) {
	s.g.THelper()
	s.g.Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		if obj, err = get[T](s, name)(); err != nil {
			return err
		}
		edit(obj)
		if len(subresource) > 0 {
			return s.SubResource(subresource[0]).Update(s.ctx, obj)
		}
		return s.Update(s.ctx, obj)
	})).To(Succeed())
	return obj
}

// warnings returns a function for Eventually that lists the messages of the tenant's warning events about an object.
func (s *space) warnings(name string) func() ([]string, error) {
	return func() (messages []string, err error) {
		var events corev1.EventList
		err = s.inTenant.List(s.ctx, &events, client.InNamespace(s.inTenant.namespace))
		for _, event := range events.Items {
			if event.InvolvedObject.Name == name && event.Type == corev1.EventTypeWarning {
				messages = append(messages, event.Message)
			}
		}
		return messages, err
	}
}
