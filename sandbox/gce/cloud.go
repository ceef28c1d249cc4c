// Package gce is a local cloud: it answers the part of Compute Engine's API that cells use, and can fail in the ways
// that GCE does. It shares no type with Google's client, so that both can be held to the API's description.
package gce

import (
	"context"
	"crypto/rsa"
	"maps"
	"net/http"
	"net/netip"
	"sync"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
)

// What the cloud has.
const (
	Project    = "local-project"
	Region     = "us-central1"
	ZoneA      = Region + "-a"
	ZoneB      = Region + "-b"
	Subnetwork = "cells"
	ImageAMD64 = "projects/local-images/global/images/family/cell-amd64"
	ImageARM64 = "projects/local-images/global/images/cell-arm64"
	// ServiceAccount is one for VMs.
	ServiceAccount = "cell@" + Project + ".iam.gserviceaccount.com"

	// root begins every link, whatever address the cloud is called at.
	root    = "https://www.googleapis.com/compute/v1/projects/" + Project
	network = root + "/global/networks/local"
)

// Options describe a cloud.
type Options struct {
	// Key signs identity tokens. It is also that of the one account that may call: see Credentials.
	Key *rsa.PrivateKey
	// Boot runs the machines. Without it they only wait for their end.
	Boot iaas.Boot
	// Move, if set, is told when a machine's tags change.
	Move iaas.Move
	// Range is the subnetwork's. Absent, it is 10.128.0.0/18.
	Range netip.Prefix
}

// Cloud is one region of one project. It serves Compute Engine, the Cloud Billing catalog, Google's tokens and keys and,
// under iaas.ControlPath, its own controls and GET instances and firewalls.
type Cloud struct {
	options Options
	mux     *http.ServeMux
	// ctx is cancelled by Close.
	ctx      context.Context
	end      context.CancelFunc
	machines sync.WaitGroup

	mu         sync.Mutex
	faults     iaas.Injector
	calls      map[string]int
	addresses  *iaas.Addresses
	instances  []*instance
	byID       map[string]*instance
	firewalls  map[string]Firewall
	operations map[string]*operation
	byRequest  map[string]*operation
}

// New returns a cloud with no instances.
func New(options Options) *Cloud {
	if options.Boot == nil {
		options.Boot = iaas.Idle
	}
	if !options.Range.IsValid() {
		options.Range = netip.MustParsePrefix("10.128.0.0/18")
	}
	c := &Cloud{
		options: options, faults: iaas.NewInjector(iaas.Faults{}), calls: map[string]int{}, addresses: iaas.NewAddresses(options.Range),
		byID: map[string]*instance{}, firewalls: map[string]Firewall{}, operations: map[string]*operation{}, byRequest: map[string]*operation{},
	}
	c.ctx, c.end = context.WithCancel(context.Background())
	c.route()
	return c
}

// Close implements iaas.Cloud. No more can be launched.
func (c *Cloud) Close() {
	c.locked(c.end)
	c.machines.Wait()
}

func (c *Cloud) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// Calls implements iaas.Cloud. An action is a method's id without its API, such as instances.insert.
func (c *Cloud) Calls() (calls map[string]int) {
	c.locked(func() { calls = maps.Clone(c.calls) })
	return calls
}

// SetFaults replaces the faults, and reseeds their random sequence.
func (c *Cloud) SetFaults(faults iaas.Faults) {
	c.locked(func() { c.faults = iaas.NewInjector(faults) })
}

// Faults returns the faults in force.
func (c *Cloud) Faults() (faults iaas.Faults) {
	c.locked(func() { faults = c.faults.Faults })
	return faults
}
