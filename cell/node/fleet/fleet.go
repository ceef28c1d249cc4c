// Package fleet keeps watch on each CellClass's VMs. It lists them in one call for all, ends those that no Cell wants,
// and holds the class to its limits. All that it remembers can be learnt again.
package fleet

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// CallTimeout bounds a call to a cloud.
const CallTimeout = time.Minute

// Timing is how often and for how long a cloud is asked.
type Timing struct {
	// Idle is the time between listings, and Busy is that time while a VM is on its way out.
	Idle, Busy time.Duration
	// Settle is how long listings may lag. Only a VM that is missing for this long is not there.
	Settle time.Duration
	// Avoid is how long an offering is passed over after the cloud had no capacity for it.
	Avoid time.Duration
}

// Fleet is all classes.
type Fleet struct {
	// Client reads from the cache, and Live does not.
	Client client.Client
	Live   client.Reader
	Open   func(context.Context, cloud.Settings) (cloud.Cloud, error)
	// Owner tags the VMs. Namespace holds the classes' Secrets.
	Owner, Namespace string
	Timing           Timing
	// Changed is called with the name of a Cell whose VM is not as the Cell says.
	Changed func(cell string)

	mu      sync.Mutex
	classes map[string]*Class
	// reserved has the launches that this process made, which the cache may not show yet.
	reserved map[string]reservation
	// waiting has the class of each pod's Cell that is held at that class's limits.
	waiting map[string]string
}

// Class returns what is known of the class with that name.
func (f *Fleet) Class(name string) *Class {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.classes == nil {
		f.classes, f.reserved, f.waiting = map[string]*Class{}, map[string]reservation{}, map[string]string{}
	}
	if f.classes[name] == nil {
		f.classes[name] = newClass(f.Timing)
	}
	return f.classes[name]
}

// Cloud returns the class's, which is opened anew when the class or its credentials have changed.
func (f *Fleet) Cloud(ctx context.Context, class *infrav1.CellClass) (cloud.Cloud, error) {
	secret := client.ObjectKey{Namespace: f.Namespace, Name: class.Spec.CredentialsSecret()}
	version, err := index.Version(ctx, f.Client, podspec.Secret, secret)
	if err != nil {
		return nil, err
	}
	version = fmt.Sprint(class.UID, class.Generation, " ", version)

	c := f.Class(class.Name)
	c.opening.Lock()
	defer c.opening.Unlock()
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

// Identify returns the id of the VM that a proof is from.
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
