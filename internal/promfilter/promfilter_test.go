package promfilter

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	dto "github.com/prometheus/client_model/go"
)

// A cell's kubelet may be a tenant's own program.
func FuzzSeries(f *testing.F) {
	f.Add("# TYPE a counter\na{pod=\"mine\"} 1\na{pod=\"theirs\"} 2\n", "# TYPE a histogram\na_bucket{pod=\"mine\",le=\"1\"} 1\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		merged := Families{}
		for _, answer := range []string{first, second} {
			if all, err := Parse(strings.NewReader(answer)); err == nil {
				merged.Add(all.Keep(func(m *dto.Metric) bool { return Label(m, "pod") == "mine" }))
			}
		}
		for line := range strings.Lines(string(merged.Text())) {
			NewWithT(t).Expect(line).To(Or(HavePrefix("#"), ContainSubstring(`pod="mine"`)))
		}
	})
}
