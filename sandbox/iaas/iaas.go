// Package iaas is what the local clouds have in common: the machines that they run, their faults and their controls.
package iaas

import (
	"context"
	"net/http"
	"net/netip"
	"time"
)

// Cloud is a local cloud, as a test sees it.
type Cloud interface {
	http.Handler
	Faults() Faults
	SetFaults(Faults)
	// Calls returns the number of calls by action, the failed ones included.
	Calls() map[string]int
	// VMs returns the truth about every instance ever launched, oldest first.
	VMs() []VM
	// Circles returns the names of the security groups or firewall rules.
	Circles() []string
	// Stop and Terminate do what someone at the console might.
	Stop(id string) error
	Terminate(id string) error
	// Reclaim gives a spot instance notice, and ends it when that has run out.
	Reclaim(id string, notice time.Duration) error
	// Close ends all machines and waits until nothing of them is left.
	Close()
}

// VM is what every cloud knows of an instance.
type VM struct {
	ID   string `json:"id"`
	Cell string `json:"cell"`
	// Circle is the one that it is in now.
	Circle string `json:"circle,omitempty"`
	Gone   bool   `json:"gone"`
}

// Machine is an instance, as whatever runs it needs to know it.
type Machine struct {
	ID, Type      string
	GPUs          int
	HostIP, PodIP netip.Addr
	UserData      []byte
	// Circle is a security group or network tag of the machine's that admits its own members, if it has one.
	Circle string
	// Metadata is this instance's metadata service.
	Metadata http.Handler
}

// Boot runs a machine until the context ends, and returns once nothing of it is left. Returning earlier is shutting down.
type Boot func(ctx context.Context, machine Machine) error

// Move puts the running machine with that first address in another circle, and returns when that is in force.
type Move func(host netip.Addr, circle string)

// Idle is the Boot of machines that only wait for their end.
func Idle(ctx context.Context, _ Machine) error {
	<-ctx.Done()
	return nil
}
