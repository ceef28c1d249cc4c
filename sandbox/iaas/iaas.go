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
	// VMs returns the real state of every instance ever launched, oldest first.
	VMs() []VM
	// PeerGroups returns the names of the security groups or firewall rules.
	PeerGroups() []string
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
	// PeerGroup is the VM's current one.
	PeerGroup string `json:"circle,omitempty"`
	Gone      bool   `json:"gone"`
}

// Machine is an instance, as whatever runs it needs to know it.
type Machine struct {
	ID, Type      string
	GPUs          int
	HostIP, PodIP netip.Addr
	UserData      []byte
	// PeerGroup is the machine's security group or network tag that admits its own members, if it has one.
	PeerGroup string
	// Metadata is this instance's metadata service.
	Metadata http.Handler
}

// Boot runs a machine until the context ends, and returns once nothing of it is left. Returning earlier is shutting down.
type Boot func(ctx context.Context, machine Machine) error

// Move puts the running machine with the given primary address in another peer group, and returns when that is in
// force.
type Move func(host netip.Addr, peerGroup string)

// Idle is the Boot of machines that only wait for their end.
func Idle(ctx context.Context, _ Machine) error {
	<-ctx.Done()
	return nil
}
