package runas

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestFor(t *testing.T) {
	for name, c := range map[string]struct {
		annotations map[string]string
		user, group int64
	}{
		"no assigned ids": {nil, 65532, 65532},
		"users only":      {map[string]string{assignedUsers: "1000620000/10000"}, 1000620000, 1000620000},
		"groups too":      {map[string]string{assignedUsers: "1000/10", assignedGroups: "5000-5010,7000/5"}, 1000, 5000},
		"root":            {map[string]string{assignedUsers: "0/10"}, 65532, 65532},
		"nonsense":        {map[string]string{assignedUsers: "-3"}, 65532, 65532},
	} {
		t.Run(name, func(t *testing.T) {
			got := For(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Annotations: c.annotations}})
			NewWithT(t).Expect([]int64{*got.RunAsUser, *got.RunAsGroup, *got.FSGroup}).To(Equal([]int64{c.user, c.group, c.group}))
		})
	}
}
