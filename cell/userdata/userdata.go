// Package userdata writes what a VM is told at its launch. Anything in the VM may read it, so it holds no secret.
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
	// Tunnel has the agent wait for the node to call, in place of dialling NodeAddress.
	Tunnel bool `json:"tunnel,omitempty"`
	// NodeCA holds the PEM certificate that the node is verified with.
	NodeCA string            `json:"nodeCA"`
	Proxy  infrav1.CellProxy `json:"proxy,omitzero"`
}
