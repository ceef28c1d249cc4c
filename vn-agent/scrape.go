package vnagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/klog/v2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

const (
	maxScrapes        = 16
	scrapesPerRequest = 4
	// scrapeTimeout is below Prometheus's default, so that one node that hangs does not lose the other nodes' samples.
	scrapeTimeout = 8 * time.Second
	// maxScrape bounds one kubelet's answer, in bytes.
	maxScrape = 64 << 20
)

// nodePods are the caller's pods on one node, keyed by their names in the super cluster.
type nodePods struct {
	// node is the node's name in the tenant, and superNode its name in its own cluster.
	node, superNode string
	cluster         *cluster
	pods            map[types.NamespacedName]tenantPod
}

// scrape reads a kubelet's path on each node where the caller has pods, and returns what keep makes of each answer, in
// the order of the nodes' names. A node that fails is left out with a warning, unless all do.
func scrape[T any](a *agent, w http.ResponseWriter, r *http.Request, caller mapping.Tenant, source string,
	keep func(io.Reader, nodePods) (T, error),
) ([]T, error) {
	pods, err := a.placedPods(r, caller)
	if err != nil {
		return nil, err
	}
	nodes := byNode(pods)
	results, failures := make([]T, len(nodes)), make([]error, len(nodes))
	var group errgroup.Group
	group.SetLimit(scrapesPerRequest)
	for i, n := range nodes {
		group.Go(func() error {
			failures[i] = a.readKubelet(r.Context(), n, source, func(body io.Reader) (err error) {
				results[i], err = keep(body, n)
				return err
			})
			return failures[i]
		})
	}
	if group.Wait() != nil && !slices.Contains(failures, nil) {
		return nil, errors.Join(failures...)
	}
	var kept []T
	for i, n := range nodes {
		if failures[i] == nil {
			kept = append(kept, results[i])
			continue
		}
		klog.ErrorS(failures[i], "Left a node out of an answer", "node", n.node, "path", source)
		if warning, err := utilnet.NewWarningHeader(299, "", "node "+n.node+" did not answer, and its pods are left out"); err == nil {
			w.Header().Add("Warning", warning)
		}
	}
	return kept, nil
}

func byNode(pods []tenantPod) []nodePods {
	groups := map[string]nodePods{}
	for _, pod := range pods {
		node := pod.node()
		if _, ok := groups[node]; !ok {
			groups[node] = nodePods{node: node, superNode: pod.super.Spec.NodeName, cluster: pod.cluster, pods: map[types.NamespacedName]tenantPod{}}
		}
		groups[node].pods[types.NamespacedName{Namespace: pod.super.Namespace, Name: pod.super.Name}] = pod
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b nodePods) int { return cmp.Compare(a.node, b.node) })
}

func (a *agent) readKubelet(ctx context.Context, n nodePods, source string, read func(io.Reader) error) error {
	if err := a.scrapes.Acquire(ctx, 1); err != nil {
		return err
	}
	defer a.scrapes.Release(1)
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	body, err := n.cluster.kubelets.get(ctx, n.superNode, source)
	if err == nil {
		err = errors.Join(read(http.MaxBytesReader(nil, body, maxScrape)), body.Close())
	}
	if err != nil {
		return fmt.Errorf("reading %s of node %s: %w", source, n.node, err)
	}
	return nil
}
