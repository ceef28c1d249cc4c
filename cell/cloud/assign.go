package cloud

import "context"

// Assigner is a Cloud whose VMs can be launched before it is known whose they will be.
type Assigner interface {
	// Assign makes a VM as it would be had it been launched for that Cell and tenant. Once it has returned nil, the VM
	// reaches that tenant's VMs and no others.
	Assign(ctx context.Context, to Assignment) error
}

// Assignment gives a VM to a Cell.
type Assignment struct {
	// ID and Subnet are the VM's.
	ID, Subnet string
	// Cell and Tenant are as in a Launch.
	Cell, Tenant string
}
