package rig

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// StartTenants starts a tenant for each of the profiles, and makes them known to the syncer.
func (r *Rig) StartTenants(ctx context.Context, profiles ...string) ([]*Plane, error) {
	planes := make([]*Plane, len(profiles))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(3)
	for i, profile := range profiles {
		group.Go(func() (err error) {
			var address string
			if planes[i], address, err = r.StartPlane(ctx); err != nil {
				return err
			}
			return r.register(ctx, planes[i].Name, profile, address)
		})
	}
	return planes, group.Wait()
}

// StartPlane starts a tenant's control plane that the syncer does not know of, and returns its cluster IP too.
func (r *Rig) StartPlane(ctx context.Context) (*Plane, string, error) {
	r.mu.Lock()
	r.planes++
	p := &Plane{Name: fmt.Sprint("tenant-", r.planes), rig: r, ip: fmt.Sprint("10.1.0.", r.planes)}
	r.mu.Unlock()
	address, err := r.allocate(ctx, p.Name)
	if err == nil {
		err = p.start(ctx, address)
	}
	return p, address, err
}

func tenantMeta(name, suffix string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: metav1.NamespaceDefault, Name: name + suffix, Labels: map[string]string{clusterv1.ClusterNameLabel: name, keys.Shard: "0"},
	}
}

func (r *Rig) allocate(ctx context.Context, name string) (string, error) {
	internal := &corev1.Service{ObjectMeta: tenantMeta(name, "-internal"), Spec: corev1.ServiceSpec{
		Selector: map[string]string{clusterv1.ClusterNameLabel: name}, Ports: []corev1.ServicePort{{Port: 443}},
	}}
	delete(internal.Labels, keys.Shard)
	err := r.Client.Create(ctx, internal)
	return internal.Spec.ClusterIP, err
}

// register makes what Cluster API and the manager would.
func (r *Rig) register(ctx context.Context, name, profile, address string) error {
	cluster := &clusterv1.Cluster{ObjectMeta: tenantMeta(name, ""), Spec: clusterv1.ClusterSpec{
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "NestedCluster", Name: name},
	}}
	config, err := r.connection(address, syncerUser, "system:masters")
	if err = errors.Join(err, r.Client.Create(ctx, cluster)); err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: tenantMeta(name, "-kubeconfig"), Type: clusterv1.ClusterSecretType, Data: map[string][]byte{}}
	delete(secret.Labels, keys.Shard)
	secret.Annotations = map[string]string{keys.InternalAddress: address}
	secret.Data["value"], err = kubeconfig(config)
	nc := &infrav1.NestedCluster{ObjectMeta: tenantMeta(name, "")}
	nc.Spec.Profile = profile
	nc.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: name, UID: cluster.UID}}
	if err = errors.Join(err, r.Client.Create(ctx, secret), r.Client.Create(ctx, nc)); err != nil {
		return err
	}
	return r.patchTenant(ctx, name, fmt.Appendf(nil, `{"spec": {"tenantID": %q}}`, nc.UID))
}

// Move gives a tenant to a shard.
func (r *Rig) Move(ctx context.Context, name, shard string) error {
	return r.patchTenant(ctx, name, fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, keys.Shard, shard))
}

// SetProfile gives a tenant another profile.
func (r *Rig) SetProfile(ctx context.Context, name, profile string) error {
	return r.patchTenant(ctx, name, fmt.Appendf(nil, `{"spec": {"profile": %q}}`, profile))
}

func (r *Rig) patchTenant(ctx context.Context, name string, patch []byte) error {
	return r.Client.Patch(ctx, &infrav1.NestedCluster{ObjectMeta: tenantMeta(name, "")}, client.RawPatch("application/merge-patch+json", patch))
}

// AwaitTenants returns when every tenant is ready, on the shard that it is meant for.
func (r *Rig) AwaitTenants(ctx context.Context) error {
	var all infrav1.NestedClusterList
	if err := r.Client.List(ctx, &all); err != nil {
		return err
	}
	for _, nc := range all.Items {
		if err := until(ctx, nc.Name, func(ctx context.Context) error {
			err := r.Client.Get(ctx, client.ObjectKeyFromObject(&nc), &nc)
			settled := nc.Status.Shard == infrav1.ShardStatus{Name: nc.Labels[keys.Shard]} && nc.Status.ObservedGeneration == nc.Generation
			if err == nil && (!settled || !meta.IsStatusConditionTrue(nc.Status.Conditions, infrav1.ReadyCondition)) {
				err = fmt.Errorf("it is not ready: %v", nc.Status.Conditions)
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}
