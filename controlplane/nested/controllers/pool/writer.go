package pool

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/reconciler"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// memberWriter creates and deletes members.
type memberWriter struct {
	reconciler.Base
}

// create creates the control plane first, because that holds the member's state.
func (w memberWriter) create(ctx context.Context, cp *v1alpha1.NestedControlPlane, profile string) (*member, error) {
	m := &member{cp: *cp}
	if err := w.Client.Create(ctx, &m.cp, ssa.FieldManager); err != nil {
		return nil, err
	}
	return m, w.complete(ctx, m, profile)
}

// complete creates the objects that a member with a control plane still lacks.
func (w memberWriter) complete(ctx context.Context, m *member, profile string) error {
	name := m.cp.Name
	if m.nameTaken {
		return fmt.Errorf("the name %s is taken by an object that no pool made", name)
	}
	objectMeta := func() metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: m.cp.Namespace, Name: name, Labels: memberLabels(m.cp.Labels[keys.Pool], m.cp.Labels)}
	}
	if !exists(&m.nested) {
		m.nested.ObjectMeta, m.nested.Spec.Profile = objectMeta(), profile
		if err := w.Client.Create(ctx, &m.nested, ssa.FieldManager); err != nil {
			return err
		}
	}
	if exists(&m.cluster) {
		return nil
	}
	m.cluster.ObjectMeta = objectMeta()
	m.cluster.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "NestedCluster", Name: name}
	m.cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: v1alpha1.GroupVersion.Group, Kind: v1alpha1.NestedControlPlaneKind, Name: name}
	return w.Client.Create(ctx, &m.cluster, ssa.FieldManager)
}

// markDiscarded takes an unclaimed member out of the claims' reach. It fails with a conflict if a claim came first.
func (w memberWriter) markDiscarded(ctx context.Context, m *member) error {
	before := m.cp.DeepCopy()
	metav1.SetMetaDataAnnotation(&m.cp.ObjectMeta, keys.Discarded, "true")
	return ssa.Patch(ctx, w.Client, before, &m.cp)
}

// discard deletes an unclaimed member, and has nothing of it kept.
func (w memberWriter) discard(ctx context.Context, m *member) error {
	if err := w.markDiscarded(ctx, m); err != nil {
		return err
	}
	if exists(&m.nested) {
		if err := ssa.Annotate(ctx, w.Client, &m.nested, func(annotations map[string]string) { annotations[keys.Purge] = "true" }); err != nil {
			return err
		}
	}
	return w.remove(ctx, m)
}

// remove deletes a member's Cluster, and Cluster API then deletes the rest in the right order. Without a Cluster it deletes
// what is left, the control plane last.
func (w memberWriter) remove(ctx context.Context, m *member) error {
	if exists(&m.cluster) {
		return w.Delete(ctx, &m.cluster)
	}
	if exists(&m.nested) {
		if err := w.Delete(ctx, &m.nested); err != nil {
			return err
		}
	}
	if !exists(&m.cp) {
		return nil
	}
	return w.Delete(ctx, &m.cp)
}
