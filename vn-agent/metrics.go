package vnagent

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// families are metric families by name.
type families map[string]*dto.MetricFamily

// metrics serves the series of a kubelet's path that are about the caller's pods.
func (a *agent) metrics(source string) handler {
	return func(w http.ResponseWriter, r *http.Request, caller mapping.Tenant) error {
		labelNode := !r.URL.Query().Has(nodeParameter)
		answers, err := scrape(a, w, r, caller, source, func(body io.Reader, n nodePods) (families, error) {
			return n.ownSeries(body, labelNode)
		})
		if err != nil {
			return err
		}
		merged := merge(answers)
		var text bytes.Buffer
		for _, name := range slices.Sorted(maps.Keys(merged)) {
			if _, err := expfmt.MetricFamilyToText(&text, merged[name]); err != nil {
				return err
			}
		}
		send(w, string(expfmt.NewFormat(expfmt.TypeTextPlain)), text.Bytes())
		return nil
	}
}

func (n nodePods) ownSeries(body io.Reader, labelNode bool) (families, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	all, err := parser.TextToMetricFamilies(body)
	if err != nil {
		return nil, err
	}
	own := families{}
	for name, family := range all {
		var kept []*dto.Metric
		for _, series := range family.GetMetric() {
			pod, ok := n.pods[types.NamespacedName{Namespace: label(series, "namespace"), Name: label(series, "pod")}]
			if !ok || label(series, "container") == mapping.HelperContainer {
				continue
			}
			for _, pair := range series.GetLabel() {
				pair.Value = new(pod.inTenantNames(pair.GetValue()))
			}
			if labelNode {
				series.Label = slices.DeleteFunc(series.Label, func(pair *dto.LabelPair) bool { return pair.GetName() == "node" })
				series.Label = append(series.Label, &dto.LabelPair{Name: new("node"), Value: &n.node})
			}
			kept = append(kept, series)
		}
		if len(kept) > 0 {
			family.Metric, own[name] = kept, family
		}
	}
	return own, nil
}

// merge joins the nodes' series, since the text format allows a family only once. Where kubelets of two versions
// disagree on a family's type, the first wins.
func merge(answers []families) families {
	merged := families{}
	for _, answer := range answers {
		for name, family := range answer {
			if first := merged[name]; first == nil {
				merged[name] = family
			} else if first.GetType() == family.GetType() {
				first.Metric = append(first.Metric, family.GetMetric()...)
			}
		}
	}
	return merged
}

func label(series *dto.Metric, name string) string {
	for _, pair := range series.GetLabel() {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}
