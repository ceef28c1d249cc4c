package deadnode

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhichTaintsStrandAPod(t *testing.T) {
	now := time.Now()
	ago := func(d time.Duration) *metav1.Time { return new(metav1.NewTime(now.Add(-d))) }
	down := corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute, TimeAdded: ago(time.Hour)}
	cordon := corev1.Taint{Key: down.Key, Effect: corev1.TaintEffectNoSchedule, TimeAdded: down.TimeAdded}
	patient := []corev1.Toleration{{Key: down.Key, Operator: corev1.TolerationOpExists}}
	for name, c := range map[string]struct {
		taint       corev1.Taint
		deleted     *metav1.Time
		tolerations []corev1.Toleration
		want        bool
	}{
		"long unreachable":          {down, nil, nil, true},
		"long not ready":            {corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: down.Effect, TimeAdded: down.TimeAdded}, nil, nil, true},
		"for a moment":              {corev1.Taint{Key: down.Key, Effect: down.Effect, TimeAdded: ago(time.Second)}, nil, nil, false},
		"another taint":             {corev1.Taint{Key: "maintenance", Effect: down.Effect, TimeAdded: down.TimeAdded}, ago(time.Hour), nil, false},
		"while evictions are held":  {cordon, nil, nil, false},
		"unless it is overdue":      {cordon, ago(time.Second), nil, true},
		"within its grace period":   {cordon, ago(-time.Second), nil, false},
		"tolerated":                 {down, nil, patient, false},
		"until it has been evicted": {down, ago(time.Second), patient, true},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: c.deleted}}
		NewWithT(t).Expect(isStranded(c.taint, pod, c.tolerations, now)).To(Equal(c.want), name)
	}
}
