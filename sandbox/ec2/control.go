package ec2

import (
	"net/http"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
)

// ControlPath has the controls of iaas.ControlPath, and GET instances and groups.
const ControlPath = iaas.ControlPath

func (c *Cloud) controls() http.Handler {
	mux := iaas.Controls(c)
	mux.Handle("GET "+ControlPath+"instances", iaas.View(c.Instances))
	mux.Handle("GET "+ControlPath+"groups", iaas.View(c.Groups))
	return mux
}

// VMs implements iaas.Cloud.
func (c *Cloud) VMs() (all []iaas.VM) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, i := range c.instances {
		all = append(all, iaas.VM{ID: i.ID, Cell: i.Tags[keys.Cell], PeerGroup: i.peerGroup(), Gone: i.State == Terminated})
	}
	return all
}

// PeerGroups implements iaas.Cloud.
func (c *Cloud) PeerGroups() (names []string) {
	for _, g := range c.Groups() {
		names = append(names, g.Name)
	}
	return names
}
