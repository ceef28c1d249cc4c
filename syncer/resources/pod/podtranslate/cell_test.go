package podtranslate

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

func allowing(placements ...infrav1.Placement) translate.Settings {
	s := hardened
	s.Policy.Placement.Allowed, s.Policy.NodePool.Selector = placements, map[string]string{"pool": "ours"}
	return s
}

func placed(where string, changes ...func(*corev1.Pod)) *corev1.Pod {
	pod := newPod()
	pod.Annotations = map[string]string{keys.Placement: where}
	for _, change := range changes {
		change(pod)
	}
	return pod
}

func annotated(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Annotations[key] = value }
}

func withClaim(pod *corev1.Pod) {
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}}}
}

// reachable returns which of a node in the pool, one outside it and the cell node a scheduler could give the copy.
func reachable(copied *corev1.Pod) (nodes []string) {
	for name, labels := range map[string]map[string]string{"pool": {"pool": "ours"}, "other": {"pool": "theirs"}, names.CellNode: {keys.CellNode: "true"}} {
		if requires(copied, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}) &&
			(name != names.CellNode || policy.Tolerates(copied.Spec.Tolerations, policy.CellTaint)) {
			nodes = append(nodes, name)
		}
	}
	return nodes
}

func TestChoose(t *testing.T) {
	both, inCells := allowing(infrav1.PlaceCell, infrav1.PlaceBurst), map[string]string{keys.Placement: "cell"}
	tolerant := func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	daemon := func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
	}
	for name, c := range map[string]struct {
		translate.Settings
		pod       *corev1.Pod
		namespace map[string]string
		want      []string
	}{
		"by default":                    {both, placed(""), nil, []string{"pool"}},
		"by the pod":                    {both, placed("cell"), nil, []string{names.CellNode}},
		"by its namespace":              {both, placed(""), inCells, []string{names.CellNode}},
		"the pod over its namespace":    {both, placed("super"), inCells, []string{"pool"}},
		"a daemon in such a namespace":  {both, placed("", daemon), inCells, []string{"pool"}},
		"burst, at first":               {both, placed("burst"), nil, []string{"pool"}},
		"tolerating every taint":        {trusted, placed("", tolerant), nil, []string{"pool", "other"}},
		"bound by a tenant's scheduler": {both, placed("cell", func(pod *corev1.Pod) { pod.Spec.NodeName = "pool" }), nil, []string{names.CellNode}},
	} {
		placement, err := Choose(c.Settings, c.pod, c.namespace, nil, time.Now())
		placement.apply(&c.pod.Spec)
		NewWithT(t).Expect(reachable(c.pod), err).To(ConsistOf(c.want), name)
	}
}

func TestBurstAddsTheCellNodeToThePool(t *testing.T) {
	for pod, want := range map[*corev1.Pod][]string{placed("burst"): {"pool", names.CellNode}, placed("burst", withClaim): {"pool"}} {
		placement, err := Choose(allowing(infrav1.PlaceBurst), pod, nil, nil, time.Now())
		placement.apply(&pod.Spec)
		NewWithT(t).Expect(reachable(Burst(pod)), err).To(ConsistOf(want))
	}
}

func TestBurstUnderATenantsSchedulerWaitsForWantOfRoom(t *testing.T) {
	s, since := allowing(infrav1.PlaceBurst), metav1.Now()
	s.OwnScheduler = true
	for _, c := range []struct {
		message string
		after   time.Duration
		want    bool
	}{
		{"0/2 nodes are available: 2 Insufficient cpu.", 29 * time.Second, false},
		{"0/2 nodes are available: 2 Insufficient cpu.", 30 * time.Second, true},
		{"0/2 nodes are available: 2 node(s) didn't match Pod's node affinity/selector.", time.Hour, false},
	} {
		pod := placed("burst")
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: c.message, LastTransitionTime: since,
		}}
		placement, err := Choose(s, pod, nil, nil, since.Add(c.after))
		NewWithT(t).Expect(placement.InCell(), err).To(Equal(c.want), "%s after %s", c.message, c.after)
	}
}

func TestChooseRefuses(t *testing.T) {
	for want, pod := range map[string]*corev1.Pod{
		`"moon" is not super, cell, burst`:          placed("moon"),
		`does not allow the placement "burst"`:      placed("burst"),
		`cannot mount "data"`:                       placed("cell", withClaim),
		`does not allow the class "admin"`:          placed("cell", annotated(keys.CellClass, "admin")),
		`does not allow the type "p5.48xlarge"`:     placed("cell", annotated(keys.CellType, "p5.48xlarge")),
		"does not allow a pod to choose its market": placed("cell", annotated(keys.CellSpot, "false")),
		"does not allow more than 100Gi":            placed("cell", annotated(keys.CellDisk, "101Gi")),
	} {
		NewWithT(t).Expect(Choose(allowing(infrav1.PlaceCell), pod, nil, nil, time.Now())).Error().
			To(SatisfyAll(MatchError(ContainSubstring(want)), Satisfy(engine.Refused)))
	}
}

func TestCellAnnotationsAreOursAndStay(t *testing.T) {
	g, s := NewWithT(t), trusted
	s.APIAddresses, s.Policy.Services.Shared = []string{"192.0.2.1"}, []infrav1.SharedService{{Namespace: "tools", Name: "registry"}}
	pod := placed("cell", annotated(keys.CellServices, "kube-system/secret"))
	pod.Spec.NodeSelector = map[string]string{corev1.LabelArchStable: "arm64"}
	placement, err := Choose(s, pod, map[string]string{keys.CellSpot: "true"}, nil, time.Now())
	g.Expect(err).NotTo(HaveOccurred())
	copied := Pod(s, pod, Inputs{Namespace: &corev1.Namespace{}, Placement: placement})

	pod.Annotations[keys.CellClass], pod.Annotations["note"] = "other", "new"
	g.Expect(Updated(s, pod, copied, true).Annotations).To(SatisfyAll(
		HaveKeyWithValue("note", "new"), HaveKeyWithValue(keys.CellClass, "default"), HaveKeyWithValue(keys.CellArchitecture, "arm64"),
		HaveKeyWithValue(keys.CellSpot, "true"), HaveKeyWithValue(keys.CellServices, "192.0.2.1,tools/registry")))
}
