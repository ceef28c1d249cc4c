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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/network"
)

// ErrUnheard is wrapped by the error of AwaitHistory.
var ErrUnheard = fmt.Errorf("%w to hear from the target", engine.ErrWait)

// AwaitHistory returns nil once a first copy of the object may be made. When the syncer starts, quota has yet to count the
// targets; and after a restore, what is written on the object may be older than its last move.
func AwaitHistory(t *engine.Session, obj metav1.Object) error {
	for _, target := range t.Targets() {
		unsure := !t.Counted(target.Name) || !obj.GetCreationTimestamp().After(t.ResumedAt)
		if unsure && !target.Lost && t.At(target.Name) == nil && network.Of(t).Has(target.Name) {
			return fmt.Errorf("%w %q", ErrUnheard, target.Name)
		}
	}
	return nil
}

// Closed returns, as a refusal, why a cluster takes no more of the tenant's pods now.
func Closed(t *engine.Session, name string) error {
	switch target := t.TargetNamed(name); {
	case name == "":
		return nil
	// A tenant is not to learn which others there are.
	case target == nil || !t.Policy.AllowsTarget(name, target.Labels):
		return policy.Refuse("there is no target %q that profile %q allows", name, t.Policy.Profile)
	case target.Draining:
		return policy.Refuse("the target %q is being drained", name)
	case target.NotReady != "":
		return policy.Refuse("the target %q %s", name, target.NotReady)
	case t.At(name) == nil || !target.Answers():
		return policy.Refuse("the target %q does not answer", name)
	case !target.Routed && !exposed(t.Endpoint):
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
func Allowed(t *engine.Session) []string {
	targets := slices.DeleteFunc(slices.Clone(t.Targets()), func(target *engine.Target) bool { return !t.Policy.AllowsTarget(target.Name, target.Labels) })
	rank := func(target *engine.Target) int { return t.Policy.Placement.Targets.Rank(target.Name, target.Labels) }
	slices.SortStableFunc(targets, func(a, b *engine.Target) int { return cmp.Compare(rank(a), rank(b)) })
	names := []string{""}
	for _, target := range targets {
		names = append(names, target.Name)
	}
	return names
}
