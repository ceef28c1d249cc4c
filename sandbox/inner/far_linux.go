package inner

import (
	"context"
	"fmt"
	"net/http"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// setFarRules puts the cluster behind NAT for the far subnet. Of the hub, that reaches only the registry and the metadata
// service, which stand for a cloud's own. The cluster can call the agents' port, if connected, and nothing else.
func setFarRules(ctx context.Context, connected bool) error {
	far, calls := topology.FarCells, ""
	if connected {
		calls = fmt.Sprintf(`-A FAR -d %s -p tcp --dport %d -j RETURN
-A FAR -s %[1]s -m conntrack --ctdir REPLY -j RETURN
`, far, link.TunnelPort)
	}
	return restoreRules(ctx, fmt.Sprintf(`*mangle
:FAR - [0:0]
-F FORWARD
-F INPUT
-A FORWARD -s %[1]s -j FAR
-A FORWARD -d %[1]s -j FAR
-A INPUT -s %[1]s -d %[2]s -p tcp --dport %[3]d -j RETURN
-A INPUT -s %[1]s ! -d %[4]s -j DROP
%[5]s-A FAR -j DROP
COMMIT
*nat
-F POSTROUTING
-A POSTROUTING -d %[1]s -j MASQUERADE
COMMIT
`, far, topology.Registry.Addr(), topology.Registry.Port(), topology.Metadata.Addr(), calls))
}

func withFarSwitch(controls http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", controls)
	for method, connected := range map[string]bool{http.MethodPut: true, http.MethodDelete: false} {
		mux.HandleFunc(method+" "+topology.FarPath, func(w http.ResponseWriter, r *http.Request) {
			if err := setFarRules(r.Context(), connected); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	return mux
}
