package inner

import (
	"context"
	"fmt"
	"net/http"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// setTunnelSubnetRules puts the cluster behind NAT for the tunnel subnet. On the hub, that subnet reaches only the
// registry and the metadata service, which stand for a cloud's own. While connected, the cluster can reach the agents'
// port and nothing else.
func setTunnelSubnetRules(ctx context.Context, connected bool) error {
	subnet, calls := topology.TunnelCells, ""
	if connected {
		calls = fmt.Sprintf(`-A TUNNEL -d %s -p tcp --dport %d -j RETURN
-A TUNNEL -s %[1]s -m conntrack --ctdir REPLY -j RETURN
`, subnet, link.TunnelPort)
	}
	return restoreRules(ctx, fmt.Sprintf(`*mangle
:TUNNEL - [0:0]
-F FORWARD
-F INPUT
-A FORWARD -s %[1]s -j TUNNEL
-A FORWARD -d %[1]s -j TUNNEL
-A INPUT -s %[1]s -d %[2]s -p tcp --dport %[3]d -j RETURN
-A INPUT -s %[1]s ! -d %[4]s -j DROP
%[5]s-A TUNNEL -j DROP
COMMIT
*nat
-F POSTROUTING
-A POSTROUTING -d %[1]s -j MASQUERADE
COMMIT
`, subnet, topology.Registry.Addr(), topology.Registry.Port(), topology.Metadata.Addr(), calls))
}

func withTunnelPartition(controls http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", controls)
	for method, connected := range map[string]bool{http.MethodPut: true, http.MethodDelete: false} {
		mux.HandleFunc(method+" "+topology.TunnelPartitionPath, func(w http.ResponseWriter, r *http.Request) {
			if err := setTunnelSubnetRules(r.Context(), connected); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	return mux
}
