package inner

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"os"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/storage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/supervise"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// blackholeTable is the routing table of the packets that a partition drops.
const blackholeTable = 66

// awaitWanted waits until the cluster is asked for, so that a target can be added to a running sandbox.
func (p plane) awaitWanted(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(context.Context) (bool, error) {
		_, err := os.Stat(p.files.Dir.TargetWanted(p.Name))
		return p.Name == "" || err == nil, nil
	})
}

func (p plane) whenWanted(daemons []supervise.Daemon) []supervise.Daemon {
	for i, d := range daemons {
		daemons[i].Name = p.Own(d.Name)
		daemons[i].After = func(ctx context.Context) error {
			if err := p.awaitWanted(ctx); err != nil || d.After == nil {
				return err
			}
			return d.After(ctx)
		}
	}
	return daemons
}

// provision runs the cluster's volume provisioner. For a target it first installs the add-ons, because the host cannot
// reach a target.
func (p plane) provision(ctx context.Context) error {
	if err := p.awaitWanted(ctx); err != nil {
		return err
	}
	if p.Name != "" {
		if err := p.files.InstallAddons(ctx, p.client); err != nil {
			return err
		}
	}
	return p.client.RunController(ctx, (&storage.Provisioner{Dir: p.files.Dir.Inside(p.Own("volumes"))}).SetUp)
}

// partitions drops the packets between a target and the super cluster's nodes and pods. The hub still reaches both.
func partitions() http.Handler {
	mux := http.NewServeMux()
	for _, target := range topology.Targets {
		for method, change := range map[string]func(*netlink.Rule) error{http.MethodPut: netlink.RuleAdd, http.MethodDelete: netlink.RuleDel} {
			mux.HandleFunc(method+" /"+target.Name, func(w http.ResponseWriter, _ *http.Request) {
				if err := partition(target, change); err != nil {
					http.Error(w, err.Error(), http.StatusInternalServerError)
				}
			})
		}
	}
	return mux
}

func partition(target topology.Cluster, change func(*netlink.Rule) error) error {
	err := netlink.RouteReplace(&netlink.Route{Dst: ipNet(netip.PrefixFrom(netip.IPv4Unspecified(), 0)), Type: unix.RTN_BLACKHOLE, Table: blackholeTable})
	home := []netip.Prefix{topology.Pods, topology.Cells}
	for _, node := range topology.Nodes {
		home = append(home, netip.PrefixFrom(node.IP, node.IP.BitLen()))
	}
	for _, near := range home {
		for _, subnet := range []netip.Prefix{target.Hosts, target.Pods} {
			for _, way := range [][2]netip.Prefix{{near, subnet}, {subnet, near}} {
				rule := netlink.NewRule()
				rule.Priority, rule.Table, rule.Src, rule.Dst = blackholeTable, blackholeTable, ipNet(way[0]), ipNet(way[1])
				if failure := change(rule); !errors.Is(failure, unix.EEXIST) && !errors.Is(failure, unix.ENOENT) {
					err = errors.Join(err, failure)
				}
			}
		}
	}
	return err
}
