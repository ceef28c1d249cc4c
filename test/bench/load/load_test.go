package load_test

import (
	"context"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
)

func TestPercentileIsTheNearestRank(t *testing.T) {
	d := load.Sorted([]float64{40, 10, 30, 20})
	for percent, want := range map[float64]float64{0: 10, 25: 10, 26: 20, 50: 20, 99: 40, 100: 40} {
		NewWithT(t).Expect(d.Percentile(percent)).To(Equal(want), "percent %v", percent)
	}
}

func TestRateSpansTheFirstCreationAndTheLastReadiness(t *testing.T) {
	g, at := NewWithT(t), func(second int64) time.Time { return time.Unix(second, 0) }
	samples := load.Samples{{Created: at(2), Ready: at(9)}, {Created: at(1), Ready: at(3)}}
	g.Expect(samples.Rate()).To(Equal(0.25))
	g.Expect(samples.Latencies()).To(Equal(load.Distribution{2, 7}))
	g.Expect(samples.ReadyIn(at(3), at(9))).To(Equal(1))
}

func TestAPodCountsOnlyOnceItIsReadyOrGone(t *testing.T) {
	g := NewWithT(t)
	server, err := apiserver.Start()
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(server.Stop()).To(Succeed()) })
	target := load.Target{API: corev1client.NewForConfigOrDie(server.Config), Namespace: metav1.NamespaceDefault}
	pods := target.API.Pods(target.Namespace)
	pending := func() []corev1.Pod {
		list, err := pods.List(t.Context(), metav1.ListOptions{})
		g.Expect(err).NotTo(HaveOccurred())
		return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return len(pod.Status.Conditions) > 0 })
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	done := make(chan []load.Samples, 1)
	go func() {
		samples, _ := load.Work{Pods: 2, Image: "app:1"}.Run(ctx, target)
		done <- samples
	}()
	for range 2 {
		g.Eventually(pending).WithTimeout(time.Minute).Should(HaveLen(1))
		g.Consistently(pending).Should(HaveLen(1), "one pod at a time")
		g.Expect(done).NotTo(Receive())
		pod := pending()[0]
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		g.Expect(pods.UpdateStatus(ctx, &pod, metav1.UpdateOptions{})).Error().To(Succeed())
	}
	g.Expect(<-done).To(ConsistOf(HaveLen(2)))

	list, err := pods.List(ctx, metav1.ListOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	setFinalizers := func(finalizers string) {
		patch := `{"metadata": {"finalizers": ` + finalizers + `}}`
		g.Expect(pods.Patch(ctx, list.Items[0].Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})).Error().To(Succeed())
	}
	setFinalizers(`["example.com/hold"]`)
	gone := make(chan load.Distribution, 1)
	go func() {
		seconds, _ := load.Delete(ctx, 1, target)
		gone <- seconds
	}()
	g.Eventually(pods.List).WithArguments(ctx, metav1.ListOptions{}).WithTimeout(time.Minute).Should(HaveField("Items", HaveLen(1)))
	g.Consistently(gone).ShouldNot(Receive())
	setFinalizers("null")
	g.Expect(<-gone).To(HaveLen(2))
}
