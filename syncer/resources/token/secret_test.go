package token

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestRenewalDelay(t *testing.T) {
	now := time.Unix(1e9, 0)
	for life, want := range map[time.Duration]time.Duration{time.Hour: 48 * time.Minute, 0: 10 * time.Second, -time.Hour: 10 * time.Second} {
		NewWithT(t).Expect(renewalDelay(now, now.Add(life))).To(Equal(want))
	}
}
