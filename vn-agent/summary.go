package vnagent

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// summary serves the statistics of the caller's pods. The node's own would tell of other tenants, and are left out.
func (a *agent) summary(w http.ResponseWriter, r *http.Request, caller mapping.Tenant) error {
	answers, err := scrape(a, w, r, caller, "/stats/summary", ownStats)
	if err != nil {
		return err
	}
	summary := stats.Summary{Node: stats.NodeStats{NodeName: r.URL.Query().Get(nodeParameter)}, Pods: []stats.PodStats{}}
	summary.Pods = append(summary.Pods, slices.Concat(answers...)...)
	body, err := json.Marshal(summary)
	if err != nil {
		return err
	}
	send(w, "application/json", body)
	return nil
}

func ownStats(body io.Reader, n nodePods) ([]stats.PodStats, error) {
	var summary stats.Summary
	if err := json.NewDecoder(body).Decode(&summary); err != nil {
		return nil, err
	}
	var own []stats.PodStats
	for _, s := range summary.Pods {
		pod, ok := n.pods[types.NamespacedName{Namespace: s.PodRef.Namespace, Name: s.PodRef.Name}]
		// A kubelet may still report an earlier pod of the same name.
		if !ok || s.PodRef.UID != string(pod.super.UID) {
			continue
		}
		s.PodRef.Namespace, s.PodRef.UID = pod.namespace, string(pod.uid)
		s.Containers = slices.DeleteFunc(s.Containers, func(c stats.ContainerStats) bool { return c.Name == mapping.HelperContainer })
		s.VolumeStats = slices.DeleteFunc(s.VolumeStats, func(v stats.VolumeStats) bool { return mapping.IsOwn(v.Name) })
		for _, volume := range s.VolumeStats {
			if volume.PVCRef != nil {
				volume.PVCRef.Namespace = pod.namespace
			}
		}
		own = append(own, s)
	}
	return own, nil
}
