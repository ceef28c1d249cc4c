// Package fleet polls the cloud of each CellClass. It lists the class's VMs in one call, terminates those that belong
// to no Cell, and writes the class's status. Its state is in memory, and the next listing rebuilds it.
package fleet

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// CallTimeout bounds a call to a cloud.
const CallTimeout = time.Minute

// Timing holds the periods and timeouts for calls to a cloud.
type Timing struct {
	// IdlePeriod is the time between listings. BusyPeriod replaces it while a VM is terminating.
	IdlePeriod, BusyPeriod time.Duration
	// ListLag is how far a listing may lag behind the cloud. A VM counts as absent only after it has been missing this
	// long.
	ListLag time.Duration
	// NoCapacityTTL is how long an offering is skipped after the cloud had no capacity for it.
	NoCapacityTTL time.Duration
}

// Fleet reconciles CellClasses, and gives other controllers access to their clouds.
type Fleet struct {
	// Client reads from the cache, and Live does not.
	Client client.Client
	Live   client.Reader
	Open   func(context.Context, cloud.Settings) (cloud.Cloud, error)
	// Owner is the tag value that marks this super cluster's VMs. Namespace holds the classes' credentials.
	Owner, Namespace string
	Timing           Timing
	Clock            clock.PassiveClock
	// Changed is called with the name of each Cell whose status differs from the cloud's listing.
	Changed func(cell string)

	mu      sync.Mutex
	classes map[string]*ClassState
}

// Class returns the state of the named CellClass.
func (f *Fleet) Class(name string) *ClassState {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.classes == nil {
		f.classes = map[string]*ClassState{}
	}
	if f.classes[name] == nil {
		f.classes[name] = newClassState(f.Timing, f.Clock)
	}
	return f.classes[name]
}

// Cloud returns the class's cloud client. It opens a new one when the class or its credentials have changed.
func (f *Fleet) Cloud(ctx context.Context, class *infrav1.CellClass) (cloud.Cloud, error) {
	secret := client.ObjectKey{Namespace: f.Namespace, Name: class.Spec.CredentialsSecret()}
	version, err := index.Version(ctx, f.Client, podspec.Secret, secret)
	if err != nil {
		return nil, err
	}
	version = fmt.Sprint(class.UID, class.Generation, " ", version)

	c := f.Class(class.Name)
	c.cloudMu.Lock()
	defer c.cloudMu.Unlock()
	if c.version == version {
		return c.cloud, nil
	}
	var credentials corev1.Secret
	if secret.Name != "" {
		if err := f.Live.Get(ctx, secret, &credentials); err != nil {
			return nil, fmt.Errorf("reading the credentials in Secret %s: %w", secret, err)
		}
	}
	opened, err := f.Open(ctx, cloud.Settings{Owner: f.Owner, Class: class.DeepCopy(), Credentials: credentials.Data})
	if err != nil {
		return nil, err
	}
	c.cloud, c.version = opened, version
	return opened, nil
}

// Identify verifies a VM's signed identity with the class's cloud, and returns the VM's id.
func (f *Fleet) Identify(ctx context.Context, className string, proof []byte) (string, error) {
	var class infrav1.CellClass
	if err := f.Client.Get(ctx, client.ObjectKey{Name: className}, &class); err != nil {
		return "", err
	}
	api, err := f.Cloud(ctx, &class)
	if err != nil {
		return "", err
	}
	return api.Identify(proof)
}
