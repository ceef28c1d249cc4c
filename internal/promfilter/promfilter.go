// Package promfilter picks from and joins the metrics of several kubelets.
package promfilter

import (
	"bytes"
	"io"
	"maps"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// ContentType is that of Text.
var ContentType = string(expfmt.NewFormat(expfmt.TypeTextPlain))

// Families are metric families by name.
type Families map[string]*dto.MetricFamily

// Parse reads the text format.
func Parse(text io.Reader) (Families, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(text)
}

// Keep removes the series that are not wanted, and returns f. The function may change those that are.
func (f Families) Keep(wanted func(*dto.Metric) bool) Families {
	for name, family := range f {
		if family.Metric = slices.DeleteFunc(family.Metric, func(m *dto.Metric) bool { return !wanted(m) }); len(family.Metric) == 0 {
			delete(f, name)
		}
	}
	return f
}

// Add takes in more series, since the text format allows a family only once. Where kubelets disagree on a family's
// type, the first wins.
func (f Families) Add(more Families) {
	for name, family := range more {
		if first := f[name]; first == nil {
			f[name] = family
		} else if first.GetType() == family.GetType() {
			first.Metric = append(first.Metric, family.GetMetric()...)
		}
	}
}

// Text returns the text format. A family that cannot be written is left out, so that it spoils no other.
func (f Families) Text() []byte {
	var text bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(f)) {
		before := text.Len()
		if _, err := expfmt.MetricFamilyToText(&text, f[name]); err != nil {
			text.Truncate(before)
		}
	}
	return text.Bytes()
}

// Label returns the value of a series' label, or "".
func Label(m *dto.Metric, name string) string {
	for _, pair := range m.GetLabel() {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}
