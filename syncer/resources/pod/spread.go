package pod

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

// tallyLife is how long our own choices stand in for the cache, which a burst of pods outruns.
const tallyLife = 5 * time.Second

// tallyCount bounds how many workloads have a tally.
const tallyCount = 1024

// spreader chooses the cluster that has the fewest pods of a workload.
type spreader struct {
	mu      sync.Mutex
	tallies *cache.LRUExpireCache
}

// tally has the cluster of each of a workload's pods that we have lately chosen one for.
type tally map[string]string

func newSpreader() *spreader { return &spreader{tallies: cache.NewLRUExpireCache(tallyCount)} }

func (sp *spreader) pick(s *engine.Session, pod *corev1.Pod, among []string) string {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	workload := resources.Workload(pod)
	known, _ := sp.tallies.Get(s.ID + workload)
	recent, ok := known.(tally)
	if !ok {
		recent = tally{}
		sp.tallies.Add(s.ID+workload, recent, tallyLife)
	}
	counts := map[string]int{}
	for _, cluster := range among {
		for _, name := range resources.SentTo(s, cluster, workload) {
			if _, chosen := recent[name.Name]; !chosen && name.Name != pod.Name {
				counts[cluster]++
			}
		}
	}
	for name, cluster := range recent {
		if name != pod.Name {
			counts[cluster]++
		}
	}
	recent[pod.Name] = slices.MinFunc(among, func(a, b string) int { return cmp.Compare(counts[a], counts[b]) })
	return recent[pod.Name]
}
