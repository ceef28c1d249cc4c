package v1alpha1

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestPatternsMatch(t *testing.T) {
	for _, tc := range []struct {
		patterns Patterns
		name     string
		want     bool
	}{
		{nil, "fast", false},
		{Patterns{"slow", "fast"}, "fast", true},
		{Patterns{"fast"}, "faster", false},
		{Patterns{"*"}, "", true},
		{Patterns{"istio.io/*"}, "istio.io/rev", true},
		{Patterns{"istio.io/*"}, "sidecar.istio.io/inject", false},
		{Patterns{"*-ssd"}, "eu-ssd", true},
		{Patterns{"ab*ba"}, "aba", false},
	} {
		NewWithT(t).Expect(tc.patterns.Match(tc.name)).To(Equal(tc.want), "%v against %q", tc.patterns, tc.name)
	}
}
