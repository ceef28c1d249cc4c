package retained

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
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

func TestWhatIsKeptOfAPoolsTenant(t *testing.T) {
	created := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		annotations map[string]string
		ttl         int32
		want        time.Duration
	}{
		"unclaimed":                     {annotations: map[string]string{keys.Unclaimed: "team/demo"}},
		"a copy of an unclaimed one":    {annotations: map[string]string{keys.Unclaimed: "team/other"}, want: 72 * time.Hour},
		"claimed":                       {annotations: map[string]string{keys.ClaimedAt: "2027-01-01T23:00:00Z"}, want: 72 * time.Hour},
		"expired after its claim":       {annotations: map[string]string{keys.ClaimedAt: "2027-01-01T23:00:00Z"}, ttl: 3600},
		"given a TTL long after it":     {annotations: map[string]string{keys.ClaimedAt: "2027-01-01T12:00:00Z"}, ttl: 3600, want: 72 * time.Hour},
		"expired after it is undeleted": {annotations: map[string]string{keys.ClaimedAt: "2026-01-01T00:00:00Z"}, ttl: 24 * 3600},
	} {
		t.Run(name, func(t *testing.T) {
			cp := &controlplanev1.NestedControlPlane{ObjectMeta: metav1.ObjectMeta{
				Namespace: "team", Name: "demo", CreationTimestamp: metav1.NewTime(created),
				Labels: map[string]string{keys.Pool: "ci"}, Annotations: c.annotations,
			}}
			cp.Spec.Lifetime.TTLSeconds = c.ttl
			NewWithT(t).Expect(Period(nil, cp, created.Add(24*time.Hour))).To(Equal(c.want))
		})
	}
}
