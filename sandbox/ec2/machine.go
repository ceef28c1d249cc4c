// Package ec2 is a local cloud: it answers the part of EC2's API that cells use, and can fail in the ways that EC2 does.
package ec2

import "github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"

// Machine is an instance, as whatever runs it needs to know it.
type Machine = iaas.Machine

// Boot runs a machine.
type Boot = iaas.Boot
