package quota

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

var pods = corev1.Resource("pods")

func copyOf(name string, version int, requests, limits corev1.ResourceList) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, ResourceVersion: strconv.Itoa(version), Labels: map[string]string{keys.Tenant: "one"}, Annotations: map[string]string{keys.UID: "uid"},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests, Limits: limits}}}},
	}
}

func list(name corev1.ResourceName, amount string) corev1.ResourceList {
	return corev1.ResourceList{name: resource.MustParse(amount)}
}

func bounded(name corev1.ResourceName, most string) policy.Policy {
	return policy.Policy{TenantProfileSpec: infrav1.TenantProfileSpec{Quota: list(name, most)}}
}

func TestWritesThatAreYetToBeSeenNeverOverdrawAndNothingLeaks(t *testing.T) {
	g, r, p := NewWithT(t), rand.New(rand.NewPCG(1, 0)), bounded("requests.cpu", "5")
	var ledger Ledger
	var unseen [][2]client.Object
	stored, refusals := map[string]client.Object{}, 0
	see := func(n int) {
		for _, change := range unseen[:n] {
			ledger.Observe(pods, change[0], change[1])
		}
		unseen = unseen[n:]
	}
	for version := range 2000 {
		name := strconv.Itoa(r.IntN(12))
		see(r.IntN(len(unseen)/3 + 1))
		if slices.ContainsFunc(unseen, func(c [2]client.Object) bool { return cmp.Or(c[0], c[1]).GetName() == name }) {
			see(1)
			continue
		}
		old, now := stored[name], client.Object(copyOf(name, version, list("cpu", strconv.Itoa(r.IntN(3))), nil))
		if old != nil && r.IntN(2) == 0 {
			now = nil
		} else if cancel, err := ledger.Admit(time.Now(), p, pods, old, now); err != nil {
			refusals++
			continue
		} else if r.IntN(5) == 0 {
			cancel()
			continue
		}
		stored[name], unseen = now, append(unseen, [2]client.Object{old, now})
		total := Amounts{}
		for _, pod := range stored {
			total.add(Cost(pods, pod), 1)
		}
		g.Expect(total["requests.cpu"]).To(BeNumerically("<=", 5000))
	}
	g.Expect(refusals).NotTo(BeZero())
	see(len(unseen))
	for _, pod := range stored {
		ledger.Observe(pods, pod, nil)
	}
	g.Expect(ledger.accounts).To(BeEmpty())
}

func TestCheck(t *testing.T) {
	finished := copyOf("a", 1, list("cpu", "9"), nil)
	finished.Status.Phase = corev1.PodSucceeded
	for name, c := range map[string]struct {
		policy policy.Policy
		pod    *corev1.Pod
		want   OmegaMatcher
	}{
		"a limit that fits":    {bounded("limits.memory", "1Gi"), copyOf("a", 1, nil, list("memory", "1Gi")), Succeed()},
		"no limit":             {bounded("limits.memory", "1Gi"), copyOf("a", 1, nil, nil), MatchError(ContainSubstring("must state"))},
		"a GPU":                {bounded("requests.nvidia.com/gpu", "0"), copyOf("a", 1, list("nvidia.com/gpu", "1"), nil), MatchError(ContainSubstring("gpu=0"))},
		"an amount that wraps": {policy.Policy{}, copyOf("a", 1, list("cpu", "9223372036854775807"), nil), MatchError(ContainSubstring("requests.cpu=128"))},
		"a finished pod":       {bounded("requests.cpu", "1"), finished, Succeed()},
		"bytes":                {bounded("bytes", "10"), finished, MatchError(ContainSubstring("bytes=10"))},
	} {
		NewWithT(t).Expect(Check(c.policy, nil, Cost(pods, c.pod))).To(c.want, name)
	}
}

func TestAnOlderPodWithNoLimitKeepsNoOtherOut(t *testing.T) {
	g, p := NewWithT(t), bounded("limits.memory", "1Gi")
	used, half := Cost(pods, copyOf("old", 1, nil, nil)), Cost(pods, copyOf("new", 1, nil, list("memory", "600Mi")))
	g.Expect(Check(p, used, half)).To(Succeed())
	used.add(half, 1)
	g.Expect(Check(p, used, half)).To(MatchError(ContainSubstring("limits.memory=1Gi")))
}
