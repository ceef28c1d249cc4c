package podspec

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyFinalizersLeft(t *testing.T) {
	now, held := metav1.Now(), []string{"example.com/held"}
	for name, c := range map[string]struct {
		meta metav1.ObjectMeta
		want bool
	}{
		"not deleted":        {metav1.ObjectMeta{Finalizers: held}, false},
		"in its grace":       {metav1.ObjectMeta{DeletionTimestamp: &now, DeletionGracePeriodSeconds: new(int64(30)), Finalizers: held}, false},
		"deletion cut short": {metav1.ObjectMeta{DeletionTimestamp: &now, DeletionGracePeriodSeconds: new(int64(0))}, false},
		"held":               {metav1.ObjectMeta{DeletionTimestamp: &now, DeletionGracePeriodSeconds: new(int64(0)), Finalizers: held}, true},
	} {
		NewWithT(t).Expect(OnlyFinalizersLeft(&corev1.Pod{ObjectMeta: c.meta})).To(Equal(c.want), name)
	}
}
