package placement

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/peeraddresses"
)

// errNotHeardFrom is wrapped by the error of awaitTargets.
var errNotHeardFrom = fmt.Errorf("%w to hear from the target", engine.ErrWait)

// awaitTargets returns nil once the first copy of an object may be created. When the syncer starts, quota has yet to count
// the targets. After a restore, the assignment on the object may be older than its last move.
func awaitTargets(s *engine.Session, obj metav1.Object) error {
	for _, target := range s.Clusters().Targets() {
		unsure := !s.Clusters().Counted(target.Name) || !obj.GetCreationTimestamp().After(s.ResumedAt)
		if unsure && !target.Lost && s.Sessions().In(target.Name) == nil && peeraddresses.Of(s).Has(target.Name) {
			return fmt.Errorf("%w %q", errNotHeardFrom, target.Name)
		}
	}
	return nil
}

// checkOpen returns, as a refusal, why a cluster takes no more of the tenant's pods now.
func checkOpen(s *engine.Session, name string) error {
	switch target := s.Clusters().Target(name); {
	case name == engine.Home:
		return nil
	// A tenant must not learn which other targets exist.
	case target == nil || !s.Policy.AllowsTarget(name, target.Labels):
		return policy.Refuse("there is no target %q that profile %q allows", name, s.Policy.Profile)
	case target.Draining:
		return policy.Refuse("the target %q is being drained", name)
	case target.NotReady != "":
		return policy.Refuse("the target %q %s", name, target.NotReady)
	case s.Sessions().In(name) == nil || !target.Answers():
		return policy.Refuse("the target %q does not answer", name)
	case !target.Routed && !exposed(s.Endpoint):
		return policy.Refuse("the target %q is on another network, from which this cluster's API server cannot be reached until its admin exposes it", name)
	}
	return nil
}

// exposed reports whether an endpoint can be reached from another network, which the name of a Service cannot.
func exposed(endpoint string) bool {
	parsed, err := url.Parse(endpoint)
	return err == nil && parsed.Hostname() != "" && !slices.Contains(strings.Split(parsed.Hostname(), "."), "svc")
}

// allowedClusters returns the home cluster and the targets that the tenant may use, in the order in which they are filled.
func allowedClusters(s *engine.Session) []string {
	targets := slices.DeleteFunc(slices.Clone(s.Clusters().Targets()), func(target *engine.Cluster) bool { return !s.Policy.AllowsTarget(target.Name, target.Labels) })
	rank := func(target *engine.Cluster) int { return s.Policy.Placement.Targets.Rank(target.Name, target.Labels) }
	slices.SortStableFunc(targets, func(a, b *engine.Cluster) int { return cmp.Compare(rank(a), rank(b)) })
	names := []string{engine.Home}
	for _, target := range targets {
		names = append(names, target.Name)
	}
	return names
}
