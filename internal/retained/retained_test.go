package retained

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

func TestOnlyATTLThatEndsOnTimeKeepsNothing(t *testing.T) {
	created := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	cp := &controlplanev1.NestedControlPlane{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(created)}}
	cp.Spec.Lifetime.TTLSeconds = 3600
	for name, c := range map[string]struct{ age, want time.Duration }{
		"deleted early":              {age: time.Minute},
		"expired":                    {age: time.Hour + time.Second},
		"given a TTL at a later age": {age: 30 * 24 * time.Hour, want: 72 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			period, forever := Period(nil, cp, created.Add(c.age))
			g := NewWithT(t)
			g.Expect(period).To(Equal(c.want))
			g.Expect(forever).To(BeFalse())
		})
	}
}
