package placement

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// tallyTTL is how long recent choices are counted from memory, because the cache lags behind a burst of pods.
const tallyTTL = 5 * time.Second

// tallyCount bounds how many workloads have a tally.
const tallyCount = 1024

// spreader chooses the cluster that has the fewest pods of a workload.
type spreader struct {
	mu      sync.Mutex
	tallies *cache.LRUExpireCache
}

// tally maps the names of a workload's pods to the clusters that were recently chosen for them.
type tally map[string]string

func newSpreader() *spreader { return &spreader{tallies: cache.NewLRUExpireCache(tallyCount)} }

func (sp *spreader) pick(s *engine.Session, original *corev1.Pod, among []string) string {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	workload := resources.Workload(original)
	known, _ := sp.tallies.Get(s.ID + workload)
	recent, ok := known.(tally)
	if !ok {
		recent = tally{}
		sp.tallies.Add(s.ID+workload, recent, tallyTTL)
	}
	counts := map[string]int{}
	for _, cluster := range among {
		for _, name := range resources.AssignedTo(s, cluster, workload) {
			if _, chosen := recent[name.Name]; !chosen && name.Name != original.Name {
				counts[cluster]++
			}
		}
	}
	for name, cluster := range recent {
		if name != original.Name {
			counts[cluster]++
		}
	}
	recent[original.Name] = slices.MinFunc(among, func(a, b string) int { return cmp.Compare(counts[a], counts[b]) })
	return recent[original.Name]
}
