package ec2

import (
	"context"
	"fmt"
	"net/netip"
	"time"
)

// State is an instance's, as EC2 spells it.
type State string

// The states. Only the reply to its launch shows an instance as pending.
const (
	Pending      State = "pending"
	Running      State = "running"
	Stopped      State = "stopped"
	ShuttingDown State = "shutting-down"
	Terminated   State = "terminated"
)

const (
	onDemand = "on-demand"
	spot     = "spot"
)

// Instance is an instance's real state, whatever the faults hide.
type Instance struct {
	ID    string            `json:"id"`
	State State             `json:"state"`
	Tags  map[string]string `json:"tags,omitempty"`
	// Reason is EC2's code for why it no longer runs.
	Reason string `json:"reason,omitempty"`
	// BootError is what Boot returned.
	BootError string `json:"bootError,omitempty"`

	Token    string     `json:"token,omitempty"`
	Type     string     `json:"type"`
	Image    string     `json:"image"`
	Zone     string     `json:"zone"`
	Subnet   string     `json:"subnet"`
	Market   string     `json:"market"`
	HostIP   netip.Addr `json:"hostIP"`
	PodIP    netip.Addr `json:"podIP,omitzero"`
	PublicIP netip.Addr `json:"publicIP,omitzero"`
	Groups   []string   `json:"groups,omitempty"`
	Profile  string     `json:"profile,omitempty"`
	Volumes  []Volume   `json:"volumes"`
	// OtherTags are the tags of the volume, network-interface and spot-instances-request.
	OtherTags           map[string]map[string]string `json:"otherTags,omitempty"`
	MetadataTokens      string                       `json:"metadataTokens,omitempty"`
	MetadataHops        int                          `json:"metadataHops,omitempty"`
	TerminateOnShutdown bool                         `json:"terminateOnShutdown"`
	Launched            time.Time                    `json:"launched"`
}

type instance struct {
	Instance
	// request is the digest of the launch's parameters.
	request [32]byte
	subnet  *subnet
	groups  []*group
	// halt stops the machine, and halted is closed when Boot has returned.
	halt           context.CancelFunc
	halted         bool
	ended, reclaim time.Time
}

// Instances returns every instance ever launched, oldest first. Callers must not change them.
func (c *Cloud) Instances() []Instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return setOf(c.instances, func(i *instance) Instance { return i.Instance }).Items
}

func (c *Cloud) boot(i *instance, t Type, userData []byte) {
	var ctx context.Context
	ctx, i.halt = context.WithCancel(c.ctx)
	machine := Machine{
		ID: i.ID, Type: i.Type, GPUs: t.GPUs, HostIP: i.HostIP, PodIP: i.PodIP, UserData: userData,
		PeerGroup: i.peerGroup(), Metadata: c.metadata(i, t, userData),
	}
	c.machines.Go(func() {
		err := c.options.Boot(ctx, machine)
		c.mu.Lock()
		defer c.mu.Unlock()
		i.halt()
		i.halted = true
		if err != nil {
			i.BootError = err.Error()
		}
		switch {
		case i.State == ShuttingDown:
			c.release(i)
		case i.State == Running && i.TerminateOnShutdown:
			c.terminate(i, "Client.InstanceInitiatedShutdown")
		case i.State == Running:
			i.State, i.Reason = Stopped, "Client.InstanceInitiatedShutdown"
		}
	})
}

func (c *Cloud) terminate(i *instance, reason string) {
	if i.State == ShuttingDown || i.State == Terminated {
		return
	}
	i.State, i.Reason = ShuttingDown, reason
	i.halt()
	if i.halted {
		c.release(i)
	}
}

func (c *Cloud) release(i *instance) {
	i.State, i.ended = Terminated, c.options.Clock.Now()
	i.subnet.Release(i.HostIP, i.PodIP)
	for _, g := range i.groups {
		g.members--
	}
}

// change applies an outside event to a running instance.
func (c *Cloud) change(id string, apply func(*instance) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := c.byID[id]
	if i == nil || i.State != Running || c.ctx.Err() != nil {
		return fmt.Errorf("no instance %s is running", id)
	}
	return apply(i)
}

// Stop stops an instance, as someone at the console might.
func (c *Cloud) Stop(id string) error {
	return c.change(id, func(i *instance) error {
		i.State, i.Reason = Stopped, "Client.UserInitiatedShutdown"
		i.halt()
		return nil
	})
}

// Terminate terminates an instance, as someone at the console might.
func (c *Cloud) Terminate(id string) error {
	return c.change(id, func(i *instance) error {
		c.terminate(i, "Client.UserInitiatedShutdown")
		return nil
	})
}

// Reclaim gives a spot instance notice, and terminates it when that has run out. EC2 gives two minutes.
func (c *Cloud) Reclaim(id string, notice time.Duration) error {
	return c.change(id, func(i *instance) error {
		if i.Market != spot {
			return fmt.Errorf("%s is not a spot instance", id)
		}
		i.reclaim = c.options.Clock.Now().Add(notice)
		due := c.options.Clock.After(notice)
		c.machines.Go(func() {
			select {
			case <-due:
				c.mu.Lock()
				defer c.mu.Unlock()
				c.terminate(i, "Server.SpotInstanceTermination")
			case <-c.ctx.Done():
			}
		})
		return nil
	})
}
