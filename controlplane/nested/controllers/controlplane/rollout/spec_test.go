package rollout

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

func TestRestartedAt(t *testing.T) {
	at := func(second int64) metav1.Time {
		if second == 0 {
			return metav1.Time{}
		}
		return metav1.Unix(second, 0)
	}
	const created, now = 10, 100
	for name, c := range map[string]struct{ last, after, want int64 }{
		"never asked":       {0, 0, 0},
		"due":               {0, 50, 50},
		"not yet":           {50, 200, 50},
		"cleared":           {50, 0, 50},
		"moved back":        {50, 40, 50},
		"before it existed": {0, 5, 0},
	} {
		t.Run(name, func(t *testing.T) {
			live := &v1alpha1.NestedScheduler{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: at(created)}, Spec: v1alpha1.ComponentSpec{RestartedAt: at(c.last)}}
			NewWithT(t).Expect(restartedAt(live, at(c.after), at(now).Time)).To(Equal(at(c.want)))
		})
	}
}
