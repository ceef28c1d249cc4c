package paging_test

import (
	"context"
	"errors"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/paging"
)

// fivePods serves the pods 0 to 4 in pages, in whichever namespace is asked for.
type fivePods struct{ client.Reader }

func (fivePods) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	o, page := new(client.ListOptions).ApplyOptions(options), into.(*corev1.PodList)
	if o.Limit != 2 {
		return errors.New("the page size was not passed on")
	}
	next, _ := strconv.Atoi(o.Continue)
	for ; next < 5 && len(page.Items) < 2; next++ {
		page.Items = append(page.Items, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: strconv.Itoa(next)}})
	}
	if next < 5 {
		page.Continue = strconv.Itoa(next)
	}
	return nil
}

func TestEachVisitsEveryPageUntilAnError(t *testing.T) {
	g, errStop := NewWithT(t), errors.New("stop")
	visitUntil := func(last string) (visited []string, err error) {
		err = paging.Each(t.Context(), fivePods{}, &corev1.PodList{}, 2, func(pod *corev1.Pod) error {
			visited = append(visited, pod.Namespace+pod.Name)
			if pod.Name == last {
				return errStop
			}
			return nil
		}, client.InNamespace("a"))
		return visited, err
	}
	g.Expect(visitUntil("")).To(HaveExactElements("a0", "a1", "a2", "a3", "a4"))
	visited, err := visitUntil("2")
	g.Expect(err).To(MatchError(errStop))
	g.Expect(visited).To(HaveExactElements("a0", "a1", "a2"))
}
