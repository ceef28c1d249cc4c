// Package ec2 is a local cloud: it answers the part of EC2's API that cells use, and can fail in the ways that EC2 does.
package ec2

import (
	"context"
	"net/http"
	"net/netip"
)

// Machine is an instance, as whatever runs it needs to know it.
type Machine struct {
	ID, Type      string
	GPUs          int
	HostIP, PodIP netip.Addr
	UserData      []byte
	// Circle is a security group of the machine's that admits its own members, if it has one.
	Circle string
	// Metadata is this instance's metadata service.
	Metadata http.Handler
}

// Boot runs a machine until the context ends, and returns once nothing of it is left. Returning earlier is shutting down.
type Boot func(ctx context.Context, machine Machine) error
