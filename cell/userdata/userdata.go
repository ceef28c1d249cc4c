// Package userdata renders the cloud-init user data of a cell's VM. Anything in the VM can read it, so it holds no
// secret.
package userdata

import (
	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// Agent is the agent's configuration file.
type Agent struct {
	// Cloud says whose metadata service the VM has: "aws" or "gce".
	Cloud       string `json:"cloud"`
	Cell        string `json:"cell"`
	NodeAddress string `json:"nodeAddress"`
	// Tunnel makes the agent wait for the cell node to connect, instead of dialling NodeAddress.
	Tunnel bool `json:"tunnel,omitempty"`
	// NodeCA holds the PEM certificate that the node is verified with.
	NodeCA string            `json:"nodeCA"`
	Proxy  infrav1.CellProxy `json:"proxy,omitzero"`
}
