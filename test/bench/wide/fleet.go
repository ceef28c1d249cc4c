package wide

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/simulated"
)

// fleet is simulated tenants, which share the default profile.
type fleet struct {
	*rig.Simulation
	super client.Client
}

// Fleet times the changes that reach every tenant.
func (t Timer) Fleet(ctx context.Context, r *rig.Rig) error {
	simulation, err := r.Simulate(ctx)
	if err != nil {
		return err
	}
	f := fleet{simulation, r.Client}
	for _, tenants := range sizes(t.Tenants) {
		if _, err := f.Grow(ctx, tenants); err != nil {
			return err
		}
		size := fmt.Sprint(tenants, " tenants")
		if err := errors.Join(
			t.compare("a node's arrival", size, func() (time.Duration, error) { return f.addNode(ctx) }, nil),
			t.compare("a profile's edit", size, func() (time.Duration, error) { return f.widenPool(ctx) }, nil),
		); err != nil {
			return err
		}
	}
	return nil
}

// addNode returns the time until every tenant has a new node.
func (f fleet) addNode(ctx context.Context) (time.Duration, error) {
	node := rig.Node("new-" + rand.String(5))
	return f.timeArrival(ctx, node, func() error { return f.super.Create(ctx, node) })
}

// widenPool returns the time until every tenant has a node that an edit of the profile lets in.
func (f fleet) widenPool(ctx context.Context) (time.Duration, error) {
	setSelector := func(selector string) error {
		profile := &infrav1.TenantProfile{ObjectMeta: metav1.ObjectMeta{Name: infrav1.DefaultProfile}}
		return f.super.Patch(ctx, profile, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"nodePool": {"selector": %s}}}`, selector)))
	}
	if err := setSelector(fmt.Sprintf(`{%q: "linux"}`, corev1.LabelOSStable)); err != nil {
		return 0, err
	}
	node := rig.Node("outside-" + rand.String(5))
	delete(node.Labels, corev1.LabelOSStable)
	if _, err := f.Syncer.Quiet(ctx); err != nil {
		return 0, err
	}
	if err := f.super.Create(ctx, node); err != nil {
		return 0, err
	}
	return f.timeArrival(ctx, node, func() error { return setSelector("null") })
}

// timeArrival makes a change once the syncer is quiet, waits for every tenant to have the node, and then deletes that.
func (f fleet) timeArrival(ctx context.Context, node *corev1.Node, change func() error) (time.Duration, error) {
	if _, err := f.Syncer.Quiet(ctx); err != nil {
		return 0, err
	}
	has := func(tenant *simulated.Server) bool { return tenant.HasNode(node.Name) }
	if slices.ContainsFunc(f.Tenants, has) {
		return 0, fmt.Errorf("a tenant has %s before the change", node.Name)
	}
	began, waiting := time.Now(), slices.Clone(f.Tenants)
	if err := change(); err != nil {
		return 0, err
	}
	if err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 10*time.Minute, true, func(context.Context) (bool, error) {
		waiting = slices.DeleteFunc(waiting, has)
		return len(waiting) == 0, nil
	}); err != nil {
		return 0, fmt.Errorf("%d tenants lack %s: %w", len(waiting), node.Name, err)
	}
	took := time.Since(began)
	return took, f.super.Delete(ctx, node)
}
