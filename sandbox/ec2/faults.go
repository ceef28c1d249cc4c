package ec2

import "github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"

// Faults are the ways in which the cloud fails.
type Faults = iaas.Faults

// Shortage selects offerings.
type Shortage = iaas.Shortage

// SetFaults replaces the faults, and reseeds their random sequence.
func (c *Cloud) SetFaults(faults Faults) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = iaas.NewInjector(faults)
}

// Faults returns the faults in force.
func (c *Cloud) Faults() Faults {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.faults.Faults
}
