package agent

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"

	"k8s.io/klog/v2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

// servePolicy handles link.PolicyPath. The cell node sends an isolated pod only after this has succeeded.
func (c *cell) servePolicy(w http.ResponseWriter, r *http.Request) {
	var policy link.Policy
	pod, err := netip.ParseAddr(c.welcome.Instance.PodIP)
	if err = errors.Join(err, json.NewDecoder(r.Body).Decode(&policy)); err == nil {
		err = c.filter.Enforce(r.Context(), pod, policy)
	}
	if err != nil {
		klog.ErrorS(err, "Enforcing the pod's NetworkPolicies")
		w.WriteHeader(http.StatusInternalServerError)
	}
}
