package sandbox

import (
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kind"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/local"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

// DefaultDriver is the driver that is used when none is asked for.
const DefaultDriver = local.Name

func drivers(dir state.Dir) map[string]driver {
	return map[string]driver{local.Name: local.Driver{Dir: dir}, kind.Name: kind.Driver{Dir: dir}}
}
