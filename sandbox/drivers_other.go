//go:build !linux

package sandbox

import (
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kind"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

// DefaultDriver is the driver that is used when none is asked for.
const DefaultDriver = kind.Name

func drivers(dir state.Dir) map[string]driver {
	return map[string]driver{kind.Name: kind.Driver{Dir: dir}}
}
