package cloud

import "context"

// Assigner is a Cloud that can give a running VM to a tenant, as warm pools need.
type Assigner interface {
	// Assign changes a VM's tags and firewall to those of the Cell and tenant. Once it has returned nil, the VM can
	// reach that tenant's VMs and no others.
	Assign(ctx context.Context, to Assignment) error
}

// Assignment gives a VM to a Cell.
type Assignment struct {
	// ID and Subnet are the VM's.
	ID, Subnet string
	// Cell and Tenant are as in a Launch.
	Cell, Tenant string
}
