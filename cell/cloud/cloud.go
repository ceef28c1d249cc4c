// Package cloud is the interface between the cell node and a cloud. Packages aws and gce implement it.
package cloud

import (
	"context"
	"errors"
	"time"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
)

// Cloud is a client for one CellClass. It is safe for concurrent use, and sees only the resources of the same owner and
// class.
type Cloud interface {
	// Offerings returns what the class could launch: its allowed types, in its subnets, in both markets. It answers
	// from memory most of the time, and callers must not change the result.
	Offerings(ctx context.Context) ([]Offering, error)
	// Launch makes at most one VM for a token, however often it is called and whatever else has changed. After an
	// error that is neither ErrNoCapacity nor ErrRefused, there may be a VM.
	Launch(ctx context.Context, launch Launch) (Instance, error)
	// List returns the VMs, those that ended recently included. A new one may be missing for minutes.
	List(ctx context.Context) ([]Instance, error)
	// Terminate asks the cloud to terminate the VMs. An unknown id is not an error, and one id's failure does not stop
	// the others. Only List shows that it has worked.
	Terminate(ctx context.Context, ids []string) error
	// Identify checks the cloud's signature on what Metadata.Identity returned, and returns the VM's id.
	Identify(proof []byte) (string, error)
	// CleanUp deletes the security groups or firewall rules of all tenants but the given ones, where "" stands for the
	// super cluster. It reports whether all of them are gone.
	CleanUp(ctx context.Context, tenants []string) (bool, error)
}

// Settings select a Cloud.
type Settings struct {
	// Owner tells this super cluster's VMs from those of another in the same account.
	Owner string
	Class *infrav1.CellClass
	// Credentials is the content of the Secret that the class names, if it names one.
	Credentials map[string][]byte
}

// The errors of Launch that say whether a VM was created.
var (
	// ErrNoCapacity means that no call with this token has created a VM, and that another offering may work.
	ErrNoCapacity = errors.New("no capacity")
	// ErrRefused means that this call created no VM. An earlier call with the same token may have.
	ErrRefused = errors.New("refused by the cloud")
)

// Offering is a machine type in one zone and market.
type Offering struct {
	Type         string
	Architecture infrav1.Architecture
	Zone, Subnet string
	Market       infrav1.Market
	CPUs         int64
	// Memory is the nominal size in bytes. The guest sees less.
	Memory int64
	// GPUs counts only NVIDIA GPUs.
	GPUs  int64
	Price cellcost.Price
	// PriceEstimated says that the cloud gave no price.
	PriceEstimated bool
}

// Launch is a request for a VM with two private addresses, the second for its pod.
type Launch struct {
	infrav1.CellLaunch
	// Cell is the Cell's name.
	Cell string
	// Tenant is the tenant's id, or "" for the super cluster. One tenant's VMs reach each other, and no other's.
	Tenant   string
	Image    string
	UserData []byte
}

// Instance is a VM.
type Instance struct {
	infrav1.CellInstance
	// Cell and Token are those of its launch.
	Cell, Token string
	State       State
	// Reason is the cloud's explanation of why the VM is no longer running.
	Reason string
}

// State is a VM's lifecycle state.
type State int

// The states, in the order in which a VM goes through them.
const (
	// Alive is starting or running.
	Alive State = iota
	// Stopped runs nothing, and stays until it is terminated.
	Stopped
	// Terminating is being shut down and deleted.
	Terminating
	// Terminated no longer exists.
	Terminated
)

// Metadata is what a VM can learn about itself.
type Metadata interface {
	// Identity returns the VM's identity, signed by the cloud.
	Identity(ctx context.Context) ([]byte, error)
	// ReclaimTime returns when the cloud will take the VM back, or zero if it has given no notice.
	ReclaimTime(ctx context.Context) (time.Time, error)
	// Host is the metadata service's address, which the pod must not reach.
	Host() string
}
