package results

import (
	"fmt"
	"slices"
	"strings"
)

// Record is a run, and the rerun of its failures if there was one.
type Record struct {
	First, Rerun Run
}

func (r Record) passed(name string) bool {
	return r.First[name].Outcome == Passed || r.Rerun[name].Outcome == Passed
}

// Report words the results of one target.
type Report struct {
	Target string
	Record
	// Super is what a tenant is compared with. It is nil when the target is the super cluster.
	Super *Record
}

func (r Report) String() string {
	lines := []string{fmt.Sprintf("%s: %d passed, %d failed, %d skipped, %d not run, of %d", r.Target,
		len(r.First.Names(Passed)), len(r.First.Names(Failed)), len(r.First.Names(Skipped)), len(r.First.Names(NotRun)), len(r.First))}
	if len(r.Rerun) > 0 {
		lines = append(lines, fmt.Sprintf("Rerun of the failures: %d passed, %d failed",
			len(r.Rerun.Names(Passed)), len(r.Rerun.Names(Failed))))
	}
	unpassed := slices.Concat(r.First.Names(Failed), r.First.Names(Skipped))
	switch {
	case r.Super == nil:
		lines = append(lines, r.list("Not passed", unpassed)...)
	case len(r.Super.First) == 0:
		lines = append(lines, "There are no results of the super cluster to compare with; run: make conformance TARGET=super")
		lines = append(lines, r.list("Not passed", unpassed)...)
	default:
		lines = append(lines, r.compare(unpassed)...)
	}
	return strings.Join(lines, "\n") + "\n"
}

func (r Report) compare(unpassed []string) []string {
	var both int
	for _, name := range r.First.Names(Passed) {
		if r.Super.passed(name) {
			both++
		}
	}
	var onlyHere, thereToo, unknown []string
	for _, name := range unpassed {
		switch {
		case r.Super.passed(name):
			onlyHere = append(onlyHere, name)
		case r.Super.First[name].Outcome == NotRun:
			unknown = append(unknown, name)
		default:
			thereToo = append(thereToo, name)
		}
	}
	return slices.Concat(
		[]string{fmt.Sprintf("Of the %d that ran here and pass on the super cluster, %d passed at the first try", both+len(onlyHere), both)},
		r.list("Not passed here, passed on the super cluster", onlyHere),
		r.list("Not passed on the super cluster either", thereToo),
		r.list("Not passed here, not run on the super cluster", unknown),
	)
}

func (r Report) list(title string, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	lines := []string{"", fmt.Sprintf("%s (%d):", title, len(names))}
	for _, name := range names {
		result := r.First[name]
		lines = append(lines, "  "+name, fmt.Sprintf("      %s: %s", result.Outcome, result.Reason))
		switch {
		case result.Refusal != "":
			lines = append(lines, "      refusal: "+result.Refusal)
		case r.Super != nil:
			lines = append(lines, "      refusal: none shows")
		}
		if again := r.Rerun[name].Outcome; again != NotRun {
			lines = append(lines, "      rerun: "+again.String())
		}
	}
	return lines
}
