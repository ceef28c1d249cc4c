// Package tenants is the registry: it connects the engine to each NestedCluster's tenant, reports how the sync is
// doing, and removes what a deleted tenant had.
package tenants

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/retained"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

const idIndex = "spec.tenantID"

// notServedError is why a tenant is not served, as its Ready condition tells it.
type notServedError struct{ reason, message string }

func (o *notServedError) Error() string { return o.message }

func notServed(reason, format string, args ...any) error {
	return &notServedError{reason, fmt.Sprintf(format, args...)}
}

// Directory reads what is known of tenants from the super cluster's cache.
type Directory struct {
	client.Client
	// Dial, if set, makes the connections to tenants' API servers.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Gate, if set, wraps the requests to them.
	Gate transport.WrapperFunc
}

// Lookup returns the tenant with that id, if it may be served now.
func (d Directory) Lookup(ctx context.Context, id string) (translate.Settings, *rest.Config, error) {
	owner, err := d.owner(ctx, id)
	if err != nil {
		return translate.Settings{}, nil, err
	}
	if owner == nil {
		return translate.Settings{}, nil, errors.New("it has been deleted")
	}
	if owner.DeletionTimestamp != nil {
		cluster, err := util.GetOwnerCluster(ctx, d, owner.ObjectMeta)
		if client.IgnoreNotFound(err) != nil {
			return translate.Settings{}, nil, err
		}
		if retained.Ending(owner, cluster) {
			return translate.Settings{}, nil, errors.New("it is being deleted")
		}
	}
	return d.resolve(ctx, owner)
}

// Policy returns that of the tenant with that id, unless there is none or it is paused.
func (d Directory) Policy(ctx context.Context, id string) (policy.Policy, bool) {
	settings, _, err := d.Lookup(ctx, id)
	o, _ := errors.AsType[*notServedError](err)
	return settings.Policy, settings.Policy.Profile != "" && (o == nil || o.reason != clusterv1.PausedReason)
}

// Revoke begins a new epoch of a tenant's Service webhook, if a URL that has leaked is of the present one.
func (d Directory) Revoke(ctx context.Context, id string, signedIn func(epoch string) bool) error {
	owner, err := d.owner(ctx, id)
	if owner == nil || !signedIn(owner.Annotations[keys.WebhookEpoch]) {
		return err
	}
	changed := owner.DeepCopy()
	metav1.SetMetaDataAnnotation(&changed.ObjectMeta, keys.WebhookEpoch, time.Now().UTC().Format(time.RFC3339Nano))
	return d.Patch(ctx, changed, lockedPatch(owner))
}

// owner returns the NestedCluster with the best claim to an id, or nil.
func (d Directory) owner(ctx context.Context, id string) (*infrav1.NestedCluster, error) {
	var claimants infrav1.NestedClusterList
	err := d.List(ctx, &claimants, client.MatchingFields{idIndex: id})
	return claimants.Foremost(), err
}

// resolve gathers a tenant's settings. A *notServedError says what is missing.
func (d Directory) resolve(ctx context.Context, nc *infrav1.NestedCluster) (translate.Settings, *rest.Config, error) {
	s := translate.Settings{Tenant: mapping.Tenant{Name: nc.Name, ID: nc.Spec.TenantID}, Shard: nc.Labels[keys.Shard]}
	s.Identity, s.WebhookEpoch = types.UID(nc.Annotations[keys.Identity]), nc.Annotations[keys.WebhookEpoch]
	var err error
	if s.Policy, err = d.policy(ctx, nc); err != nil {
		return s, nil, err
	}
	cluster, err := d.cluster(ctx, nc)
	if err != nil {
		return s, nil, err
	}
	if claim := nc.Status.TenantIDClaim; claim.Phase == infrav1.TenantIDRefused {
		return s, nil, notServed(infrav1.DuplicateTenantIDReason, "%s", claim.Message)
	} else if !nc.HoldsID() {
		return s, nil, notServed(infrav1.WaitingForTenantIDReason, "%s", cmp.Or(claim.Message, "Waiting for the manager to accept spec.tenantID"))
	}
	s.Domain = strings.TrimSuffix(cmp.Or(cluster.Spec.ClusterNetwork.ServiceDomain, "cluster.local"), ".")
	if len(validation.IsDNS1123Subdomain(s.Domain)) > 0 {
		return s, nil, notServed(infrav1.WaitingForClusterReason, "The Cluster's spec.clusterNetwork.serviceDomain %q is not a DNS name", s.Domain)
	}

	var kubeconfig corev1.Secret
	name := secret.Name(cluster.Name, secret.Kubeconfig)
	if err := d.Get(ctx, client.ObjectKey{Namespace: nc.Namespace, Name: name}, &kubeconfig); apierrors.IsNotFound(err) {
		return s, nil, notServed(infrav1.WaitingForControlPlaneReason, "Waiting for the control plane to make the Secret %s", name)
	} else if err != nil {
		return s, nil, err
	}
	state, err := controlPlaneState(nc, cluster, &kubeconfig)
	if err != nil {
		return s, nil, err
	}
	s.Source, s.APIAddresses, s.OwnScheduler = client.ObjectKeyFromObject(nc), state.InternalAddresses, state.Scheduler
	s.Restore, s.TokenKey, s.ResumedAt, s.WakerPort = state.RestoreID, state.TokenKeyID, state.ResumedAt.UTC(), state.WakerPort
	if progress := nc.Status.Progress; progress != nil && progress.Restore == s.Restore && s.Identity != "" {
		s.Revision = progress.Revision
	}
	switch state.Suspended {
	case infrav1.SuspendedAsleep:
		return s, nil, notServed(infrav1.AsleepReason, "The tenant sleeps: its pods are stopped, and its volumes stay")
	case infrav1.SuspendedKeepingPods:
		return s, nil, notServed(infrav1.AsleepReason, "The control plane sleeps: nothing is synced, and the tenant's pods run on")
	case infrav1.SuspendedRestoring:
		return s, nil, notServed(infrav1.RestoringReason, "The tenant is being restored: nothing is synced, and its pods run on")
	}
	if nc.HasLostData() {
		return s, nil, notServed(infrav1.ReplacedReason, "%s", replacedMessage(engine.ErrWentBack))
	}
	config, err := apiServerConfig(&kubeconfig, &s)
	if err != nil {
		return s, nil, notServed(infrav1.InvalidKubeconfigReason, "Secret %s: %v", name, err)
	}
	config.Dial = d.Dial
	config.Wrap(d.Gate)
	return s, config, nil
}

func (d Directory) cluster(ctx context.Context, nc *infrav1.NestedCluster) (*clusterv1.Cluster, error) {
	cluster, err := util.GetOwnerCluster(ctx, d, nc.ObjectMeta)
	switch {
	case client.IgnoreNotFound(err) != nil:
		return nil, err
	case cluster == nil:
		return nil, notServed(infrav1.WaitingForClusterReason, "Waiting for a Cluster whose spec.infrastructureRef names this NestedCluster")
	case annotations.IsPaused(cluster, nc):
		return nil, notServed(clusterv1.PausedReason, "The Cluster is paused: nothing is synced, and nothing is deleted")
	case cluster.DeletionTimestamp != nil:
		return nil, notServed(infrav1.DeletingReason, "The Cluster is being deleted")
	}
	return cluster, nil
}

func (d Directory) policy(ctx context.Context, nc *infrav1.NestedCluster) (policy.Policy, error) {
	var profile infrav1.TenantProfile
	if err := d.Get(ctx, client.ObjectKey{Name: nc.Spec.Profile}, &profile); apierrors.IsNotFound(err) {
		return policy.Policy{}, notServed(infrav1.ProfileNotFoundReason, "spec.profile: there is no TenantProfile %q", nc.Spec.Profile)
	} else if err != nil {
		return policy.Policy{}, err
	}
	if profile.Spec.NamespaceSelector == nil {
		return policy.For(&profile), nil
	}
	var namespace corev1.Namespace
	if err := d.Get(ctx, client.ObjectKey{Name: nc.Namespace}, &namespace); err != nil {
		return policy.Policy{}, err
	}
	if admitted, err := profile.Spec.Admits(namespace.Labels); err != nil {
		return policy.Policy{}, notServed(infrav1.ProfileNotAllowedReason, "spec.profile: the spec.namespaceSelector of %q is invalid: %v", profile.Name, err)
	} else if !admitted {
		return policy.Policy{}, notServed(infrav1.ProfileNotAllowedReason, "spec.profile: %q may not be used in the namespace %s", profile.Name, nc.Namespace)
	}
	return policy.For(&profile), nil
}
