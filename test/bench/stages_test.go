package main

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestSelectStages(t *testing.T) {
	for names, want := range map[string]string{
		"idle lean idle":  "lean idle",
		"sandbox exec":    "lifecycle pool idle exec",
		"wide-helm churn": "churn wide-helm",
		usualGroup:        "lean overhead burst token fair weights failover standing tenants lifecycle pool idle exec",
	} {
		g := NewWithT(t)
		selected, err := selectStages(strings.Fields(names))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(stageNames(selected)).To(Equal(strings.Fields(want)), names)
	}
	NewWithT(t).Expect(selectStages([]string{"lean", "leen"})).Error().To(MatchError(ContainSubstring(`no stage "leen"`)))
}
