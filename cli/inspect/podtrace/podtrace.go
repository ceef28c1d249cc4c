// Package podtrace follows a tenant's pod from the tenant's API server to its node, and says what it is waiting for.
package podtrace

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/access"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/message"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

// podState is what the tenant and the super cluster know of one pod.
type podState struct {
	tenant *tenant.Tenant
	// original is the tenant's pod. It is nil if the tenant sleeps or could not be reached.
	original *corev1.Pod
	// readErr is the error from reading the original or its events.
	readErr error
	// superPod is the copy, or nil if there is none. For a pod in a target, the original stands in for it.
	superPod *corev1.Pod
	// staleCopy is true if the copy of an earlier pod still has the name.
	staleCopy bool
	// cell is nil unless the copy is on the cell node, and empty until the cell node has created the Cell.
	cell *infrav1.Cell
	// tenantWarning and superWarning are the pod's latest warning events in each cluster.
	tenantWarning, superWarning string
}

// Trace returns the steps that a pod has passed, followed by the one at which it waits. It does not wake a sleeping tenant.
func Trace(ctx context.Context, connector access.Connector, t *tenant.Tenant, pod client.ObjectKey) ([]Step, error) {
	// Cancelling ends the port forward, if one is needed.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := &podState{tenant: t}
	if !t.Asleep() {
		p.readErr = p.readOriginal(ctx, connector, pod)
	}
	if apierrors.IsNotFound(p.readErr) {
		return nil, fmt.Errorf("%w in namespace %q of tenant %q", p.readErr, pod.Namespace, t.Name())
	}
	if p.readErr != nil && t.Ready() {
		return nil, fmt.Errorf("reading the pod from tenant %q: %w", t.Name(), p.readErr)
	}
	if p.original != nil {
		if err := p.readCopy(ctx, connector.Super); err != nil {
			return nil, err
		}
	}
	return p.steps(), nil
}

func (p *podState) readOriginal(ctx context.Context, connector access.Connector, key client.ObjectKey) error {
	config, err := connector.Connect(ctx, p.tenant.Key())
	if err != nil {
		return err
	}
	config.Timeout = access.RequestTimeout
	tenantClient, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	pod := &corev1.Pod{}
	if err := tenantClient.Get(ctx, key, pod); err != nil {
		return err
	}
	p.original = pod
	p.tenantWarning, err = lastWarning(ctx, tenantClient, pod)
	return err
}

func (p *podState) readCopy(ctx context.Context, super client.Reader) (err error) {
	if p.target() != "" {
		p.superPod, p.superWarning = p.original, p.tenantWarning
		return nil
	}
	nestedCluster, pod := &p.tenant.NestedCluster, &corev1.Pod{}
	namespace := mapping.Tenant{Name: nestedCluster.Name, ID: nestedCluster.Spec.TenantID}.Namespace(p.original.Namespace)
	if err := super.Get(ctx, client.ObjectKey{Namespace: namespace, Name: p.original.Name}, pod); err != nil {
		return client.IgnoreNotFound(err)
	}
	if pod.Annotations[keys.UID] != string(p.original.UID) {
		p.staleCopy = true
		return nil
	}
	p.superPod = pod
	p.superWarning, err = lastWarning(ctx, super, pod)
	if err != nil || pod.Spec.NodeName != names.CellNode {
		return err
	}
	p.cell = &infrav1.Cell{}
	return client.IgnoreNotFound(super.Get(ctx, client.ObjectKey{Name: string(pod.UID)}, p.cell))
}

// target returns the name of the target to which the pod is assigned, or "" for the home cluster.
func (p *podState) target() string {
	return targetcluster.PlacementHistoryOf(p.original).AssignedCluster()
}

func lastWarning(ctx context.Context, cluster client.Reader, pod *corev1.Pod) (string, error) {
	var events corev1.EventList
	warnings := client.MatchingFields{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning}
	if err := cluster.List(ctx, &events, client.InNamespace(pod.Namespace), warnings); err != nil || len(events.Items) == 0 {
		return "", err
	}
	last := slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return lastSeen(&a).Compare(lastSeen(&b)) })
	return message.Join(last.Reason, last.Message), nil
}

func lastSeen(e *corev1.Event) time.Time {
	switch {
	case e.Series != nil:
		return e.Series.LastObservedTime.Time
	case e.LastTimestamp.IsZero():
		return e.EventTime.Time
	}
	return e.LastTimestamp.Time
}
