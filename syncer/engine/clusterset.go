package engine

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// Home is the name of the home cluster. Every other cluster has its Target's name.
const Home = ""

// Cluster is what is known of one super cluster. A value is never changed: [Engine.SetTarget] replaces it.
type Cluster struct {
	Name   string
	Labels map[string]string
	// Routed says that the cluster's pods can reach those of the home cluster.
	Routed bool
	// NotReady is why the cluster takes no pods though it may answer, in words that a tenant may read.
	NotReady string
	// Draining has the cluster's pods leave. DrainingSince is zero if that time is not known.
	Draining      bool
	DrainingSince time.Time
	// Link is nil while the cluster does not answer.
	Link *Link
	// Lost is set once the cluster has had no link, or no current caches, for its grace period.
	Lost bool
}

// Answers reports whether the last probe of the cluster succeeded.
func (c *Cluster) Answers() bool { return c.Link != nil && !c.Link.Silent.Load() }

// Equal reports whether two values say the same. Either may be nil.
func (c *Cluster) Equal(other *Cluster) bool {
	return c == other || c.equalButForLabels(other) && maps.Equal(c.Labels, other.Labels)
}

func (c *Cluster) equalButForLabels(other *Cluster) bool {
	if c == nil || other == nil || c.Link != other.Link {
		return false
	}
	a, b := *c, *other
	a.Labels, a.Link, b.Labels, b.Link = nil, nil, nil, nil
	return reflect.DeepEqual(a, b)
}

// AllowedBy reports whether a profile lets its tenants use the cluster.
func (c *Cluster) AllowedBy(p policy.Policy) bool {
	return c.Name == Home || p.AllowsTarget(c.Name, c.Labels)
}

// ClusterSet holds the home cluster and every target, whether a tenant may use it or not.
type ClusterSet struct {
	// sorted is in the order of the names, so the home cluster is first.
	sorted atomic.Pointer[[]*Cluster]
	usage  usage
}

// All returns the home cluster, and then the targets in the order of their names.
func (s *ClusterSet) All() []*Cluster { return ptr.Deref(s.sorted.Load(), nil) }

// Targets returns all clusters but the home cluster.
func (s *ClusterSet) Targets() []*Cluster { return s.All()[1:] }

// Target returns the target with that name, or nil.
func (s *ClusterSet) Target(name string) *Cluster {
	for _, target := range s.Targets() {
		if target.Name == name {
			return target
		}
	}
	return nil
}

// SourceOf returns the name of the cluster whose object a view shows. A view of a target that no longer exists falls to
// the home cluster, whose session removes it.
func (s *ClusterSet) SourceOf(view client.Object) string {
	if name := view.GetLabels()[keys.Target]; s.Target(name) != nil {
		return name
	}
	return Home
}

// Counted reports whether tenants' quota usage includes what is in a cluster, or what was last seen there.
func (s *ClusterSet) Counted(name string) bool { return s.usage.linkOf(name) != nil }

func (s *ClusterSet) home() *Cluster { return s.All()[0] }

// set replaces a cluster, or with nil removes it. The caller holds the engine's membership lock.
func (s *ClusterSet) set(name string, now *Cluster) {
	all := slices.DeleteFunc(slices.Clone(s.All()), func(c *Cluster) bool { return c.Name == name })
	if now != nil {
		all = append(all, now)
	}
	slices.SortFunc(all, func(a, b *Cluster) int { return cmp.Compare(a.Name, b.Name) })
	s.sorted.Store(&all)
}
