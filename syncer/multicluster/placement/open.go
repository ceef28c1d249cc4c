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

// ErrUnheard is wrapped by the error of AwaitHistory.
var ErrUnheard = fmt.Errorf("%w to hear from the target", engine.ErrWait)

// AwaitHistory returns nil once a first copy of the object may be made. When the syncer starts, quota has yet to count the
// targets; and after a restore, what is written on the object may be older than its last move.
func AwaitHistory(s *engine.Session, obj metav1.Object) error {
	for _, target := range s.Clusters().Targets() {
		unsure := !s.Clusters().Counted(target.Name) || !obj.GetCreationTimestamp().After(s.ResumedAt)
		if unsure && !target.Lost && s.Sessions().In(target.Name) == nil && peeraddresses.Of(s).Has(target.Name) {
			return fmt.Errorf("%w %q", ErrUnheard, target.Name)
		}
	}
	return nil
}

// Closed returns, as a refusal, why a cluster takes no more of the tenant's pods now.
func Closed(s *engine.Session, name string) error {
	switch target := s.Clusters().Target(name); {
	case name == "":
		return nil
	// A tenant is not to learn which others there are.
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

// exposed is false for the name of a Service.
func exposed(endpoint string) bool {
	parsed, err := url.Parse(endpoint)
	return err == nil && parsed.Hostname() != "" && !slices.Contains(strings.Split(parsed.Hostname(), "."), "svc")
}

// Allowed returns the home cluster and the targets that the tenant may use, in the order in which they are filled.
func Allowed(s *engine.Session) []string {
	targets := slices.DeleteFunc(slices.Clone(s.Clusters().Targets()), func(target *engine.Cluster) bool { return !s.Policy.AllowsTarget(target.Name, target.Labels) })
	rank := func(target *engine.Cluster) int { return s.Policy.Placement.Targets.Rank(target.Name, target.Labels) }
	slices.SortStableFunc(targets, func(a, b *engine.Cluster) int { return cmp.Compare(rank(a), rank(b)) })
	names := []string{""}
	for _, target := range targets {
		names = append(names, target.Name)
	}
	return names
}
