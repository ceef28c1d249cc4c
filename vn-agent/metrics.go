package vnagent

import (
	"io"
	"net/http"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/promfilter"
)

// metrics serves the series of a kubelet's path that are about the caller's pods.
func (a *agent) metrics(source string) handler {
	return func(w http.ResponseWriter, r *http.Request, caller mapping.Tenant) error {
		labelNode := !r.URL.Query().Has(nodeParameter)
		answers, err := scrape(a, w, r, caller, source, func(body io.Reader, n nodePods) (promfilter.Families, error) {
			return n.ownSeries(body, labelNode)
		})
		if err != nil {
			return err
		}
		merged := promfilter.Families{}
		for _, answer := range answers {
			merged.Add(answer)
		}
		send(w, promfilter.ContentType, merged.Text())
		return nil
	}
}

func (n nodePods) ownSeries(body io.Reader, labelNode bool) (promfilter.Families, error) {
	all, err := promfilter.Parse(body)
	if err != nil {
		return nil, err
	}
	return all.Keep(func(m *dto.Metric) bool {
		pod, ok := n.pods[types.NamespacedName{Namespace: promfilter.Label(m, "namespace"), Name: promfilter.Label(m, "pod")}]
		if !ok || promfilter.Label(m, "container") == mapping.HelperContainer {
			return false
		}
		for _, pair := range m.GetLabel() {
			pair.Value = new(pod.inTenantNames(pair.GetValue()))
		}
		if labelNode {
			m.Label = slices.DeleteFunc(m.Label, func(pair *dto.LabelPair) bool { return pair.GetName() == "node" })
			m.Label = append(m.Label, &dto.LabelPair{Name: new("node"), Value: &n.node})
		}
		return true
	}), nil
}
