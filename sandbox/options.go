package sandbox

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// DefaultDomain is the super cluster's DNS domain when none is asked for.
const DefaultDomain = "cluster.local"

// Options are those of Up. An empty one means what the running sandbox has or, for a new one, the default.
type Options struct {
	Driver string
	Domain string
	// Bare leaves out Cluster API and the provider.
	Bare bool
	// Targets is how many further clusters are to run. Those that already do stay.
	Targets int
}

// forNew returns the settings of a new sandbox.
func (o Options) forNew() (state.Settings, error) {
	settings := state.Settings{Driver: cmp.Or(o.Driver, DefaultDriver), Domain: cmp.Or(o.Domain, DefaultDomain)}
	if problems := validation.IsDNS1123Subdomain(settings.Domain); len(problems) > 0 {
		return state.Settings{}, fmt.Errorf("--domain %q: %s", o.Domain, strings.Join(problems, "; "))
	}
	if o.Targets < 0 || o.Targets > len(topology.Targets) {
		return state.Settings{}, fmt.Errorf("--targets %d: a sandbox has from 0 to %d", o.Targets, len(topology.Targets))
	}
	return settings, nil
}

// agreeWith refuses what a running sandbox cannot change.
func (o Options) agreeWith(running state.Settings) error {
	for _, s := range []struct{ flag, wanted, actual string }{
		{"driver", o.Driver, running.Driver},
		{"domain", o.Domain, running.Domain},
	} {
		if s.wanted != "" && s.wanted != s.actual {
			return fmt.Errorf("--%s %q: the sandbox is up with %q; take it down first", s.flag, s.wanted, s.actual)
		}
	}
	return nil
}
