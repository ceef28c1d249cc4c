package results

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestReport(t *testing.T) {
	pass, fail := Result{Outcome: Passed}, Result{Outcome: Failed, Reason: "late"}
	for _, c := range []struct {
		title  string
		report Report
		want   string
	}{
		{
			"the super cluster, with a rerun that leaves the first counts alone",
			Report{Target: "super", Record: Record{First: Run{"a": pass, "b": fail, "c": {}}, Rerun: Run{"a": {}, "b": pass}}},
			`super: 1 passed, 1 failed, 0 skipped, 1 not run, of 3
Rerun of the failures: 1 passed, 0 failed

Not passed (1):
  b
      failed: late
      rerun: passed
`,
		},
		{
			"a tenant with nothing to compare with",
			Report{Target: "trusted", Record: Record{First: Run{"a": pass}}, Super: &Record{}},
			`trusted: 1 passed, 0 failed, 0 skipped, 0 not run, of 1
There are no results of the super cluster to compare with; run: make conformance TARGET=super
`,
		},
		{
			"a tenant against the super cluster",
			Report{
				Target: "default",
				Record: Record{First: Run{
					"both pass": pass, "only the tenant passes": pass, "left out": {},
					"refused":        {Outcome: Failed, Reason: "late", Refusal: "no host ports"},
					"skips itself":   {Outcome: Skipped, Reason: "one node"},
					"unsteady there": fail, "both fail": fail, "unknown there": fail,
				}},
				Super: &Record{
					First: Run{
						"both pass": pass, "only the tenant passes": fail, "left out": pass, "refused": pass, "skips itself": pass,
						"unsteady there": fail, "both fail": fail, "unknown there": {},
					},
					Rerun: Run{"unsteady there": pass, "both fail": fail},
				},
			},
			`default: 2 passed, 4 failed, 1 skipped, 1 not run, of 8
Of the 4 that ran here and pass on the super cluster, 1 passed at the first try

Not passed here, passed on the super cluster (3):
  refused
      failed: late
      refusal: no host ports
  unsteady there
      failed: late
      refusal: none shows
  skips itself
      skipped: one node
      refusal: none shows

Not passed on the super cluster either (1):
  both fail
      failed: late
      refusal: none shows

Not passed here, not run on the super cluster (1):
  unknown there
      failed: late
      refusal: none shows
`,
		},
	} {
		t.Run(c.title, func(t *testing.T) {
			NewWithT(t).Expect(c.report.String()).To(Equal(c.want))
		})
	}
}
