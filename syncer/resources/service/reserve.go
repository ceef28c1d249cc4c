package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/quota"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// releaseBackoff allows about two seconds for the release of what a Service that was just deleted held.
var releaseBackoff = wait.Backoff{Steps: 7, Duration: 30 * time.Millisecond, Factor: 2}

// errTerminating is for a copy that a finalizer holds, as that of a load balancer does.
var errTerminating = fmt.Errorf("%w: %w", engine.ErrWait, policy.Refuse("an earlier Service of this name is still being removed; try again"))

// errNamespaceTerminating is for a namespace that the tenant has deleted and made again. Its super namespace goes some
// seconds after it, which the request waits out.
var errNamespaceTerminating = policy.Refuse("an earlier namespace of this name is still being removed; try again")

const namespacePoll = 500 * time.Millisecond

// reservation is one request to create or change a tenant's Service.
type reservation struct {
	translate.Settings
	super  corev1client.CoreV1Interface
	tenant *rest.Config
	clock  clock.WithDelayedExecution
	// old is nil on creation.
	service, old *corev1.Service
	dryRun       bool
}

// grant writes into the Service what the super cluster has set aside for it.
func (r reservation) grant(ctx context.Context) error {
	spec := &r.service.Spec
	key := resources.Services.Key(r.service.Namespace, r.service.Name)
	switch {
	case spec.Type == corev1.ServiceTypeExternalName, r.invalid():
		return nil
	case key == API || key == DNS:
		return r.grantBuiltin(ctx, key)
	}
	if err := r.Policy.CheckService(r.service); err != nil {
		return err
	}
	if r.old != nil {
		keepAddresses(spec, &r.old.Spec)
		if !asksForMore(&r.old.Spec, spec) {
			return r.fitsUnreserved(ctx)
		}
	}
	for {
		err := r.take(ctx, spec)
		if !errors.Is(err, errNamespaceTerminating) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-r.clock.After(namespacePoll):
		}
	}
}

func (r reservation) take(ctx context.Context, spec *corev1.ServiceSpec) error {
	return retry.OnError(releaseBackoff, retriable, func() error {
		copied, err := r.reserve(ctx)
		if err == nil && copied != nil && !r.dryRun {
			TakeAddresses(spec, &copied.Spec)
			takeNodePorts(spec, &copied.Spec)
		}
		return err
	})
}

// invalid reports whether the tenant's API server will refuse the request anyway, and say why better than the webhook could.
func (r reservation) invalid() bool {
	if r.old != nil {
		return r.service.ResourceVersion != "" && r.service.ResourceVersion != r.old.ResourceVersion
	}
	return len(validation.IsDNS1123Label(r.service.Name))+len(validation.IsDNS1123Label(r.service.Namespace)) > 0
}

func asksForMore(old, spec *corev1.ServiceSpec) bool {
	return !sameAllocation(old, spec) || old.ExternalTrafficPolicy != spec.ExternalTrafficPolicy ||
		!equality.Semantic.DeepEqual(old.IPFamilyPolicy, spec.IPFamilyPolicy) ||
		!equality.Semantic.DeepEqual(old.AllocateLoadBalancerNodePorts, spec.AllocateLoadBalancerNodePorts)
}

func retriable(err error) bool {
	return inUse(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) ||
		errors.Is(err, engine.ErrWait)
}

func (r reservation) grantBuiltin(ctx context.Context, key engine.Key) error {
	if r.old != nil && r.old.Spec.Type != corev1.ServiceTypeExternalName {
		return nil
	}
	address := r.APIAddresses[0]
	if key == DNS {
		copied, err := r.super.Services(r.Namespace(DNS.Namespace)).Get(ctx, DNS.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		address = copied.Spec.ClusterIP
	}
	// With the address of the Service that exists, the refusal would be "already allocated", not "already exists".
	if exists, err := r.nameTaken(ctx); exists || err != nil {
		return err
	}
	TakeAddresses(&r.service.Spec, SpecAt(address))
	return nil
}

// reserve makes or changes the Service in the super cluster. It returns nil if there is nothing to reserve.
func (r reservation) reserve(ctx context.Context) (*corev1.Service, error) {
	want := toSuper(r.Settings, r.service)
	want.Annotations[keys.UID], want.Annotations[keys.ReservedAt] = "", r.clock.Now().UTC().Format(time.RFC3339)
	if r.old != nil {
		want.Annotations[keys.UID] = string(r.old.UID)
	}
	copied, err := r.super.Services(want.Namespace).Get(ctx, want.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return r.create(ctx, want)
	}
	if err != nil {
		return nil, err
	}
	if _, _, ours := r.Original(copied); !ours {
		return nil, policy.Refuse("metadata.name: %q is taken in the super cluster", want.Name)
	}
	if r.old != nil && r.reusable(copied) {
		return r.update(ctx, copied, want)
	}
	if exists, err := r.nameTaken(ctx); exists || err != nil || r.dryRun {
		return nil, err
	}
	if copied.DeletionTimestamp != nil {
		return nil, errTerminating
	}
	// What is there is left over from a Service that is gone, or from a request that failed.
	err = r.super.Services(want.Namespace).Delete(ctx, want.Name, *metav1.NewPreconditionDeleteOptions(string(copied.UID)))
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	return r.create(ctx, want)
}

// reusable reports whether an update can be made to the copy that exists.
func (r reservation) reusable(copied *corev1.Service) bool {
	if r.old.Spec.Type == corev1.ServiceTypeExternalName {
		return translate.IsCopy(copied, r.old) && copied.Spec.ClusterIP == r.service.Spec.ClusterIP
	}
	return copied.DeletionTimestamp == nil && (translate.IsCopy(copied, r.old) || unclaimed(copied) && copied.Spec.ClusterIP == r.old.Spec.ClusterIP)
}

// create makes a Service that no traffic reaches until it is adopted.
func (r reservation) create(ctx context.Context, want *corev1.Service) (*corev1.Service, error) {
	translate.RecordKeys(want)
	keepRouting(&want.Spec, &corev1.ServiceSpec{})
	// A headless Service has nothing to reserve.
	if Headless(&want.Spec) && want.Spec.Type == corev1.ServiceTypeClusterIP {
		return nil, nil
	}
	if err := r.fits(ctx, nil, want); err != nil {
		return nil, err
	}
	copied, err := r.super.Services(want.Namespace).Create(ctx, want, metav1.CreateOptions{DryRun: r.dryRunOption()})
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return nil, errNamespaceTerminating
	case !apierrors.IsNotFound(err):
		return copied, err
	case r.dryRun:
		return nil, nil
	}
	return nil, cmp.Or(r.makeNamespace(ctx), engine.ErrWait)
}

// makeNamespace creates a super namespace that the controller has yet to. The request alone does not show that the
// namespace exists: a tenant's admin can write requests by hand.
func (r reservation) makeNamespace(ctx context.Context) error {
	tenant, err := r.tenantClient()
	if err != nil {
		return err
	}
	if _, err := tenant.Namespaces().Get(ctx, r.service.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return policy.Refuse("namespace %q not found", r.service.Namespace)
	} else if err != nil {
		return err
	}
	have, err := r.super.Namespaces().List(ctx, r.owned())
	if err != nil {
		return err
	}
	want := r.NamespaceFor(r.service.Namespace, nil)
	if slices.ContainsFunc(have.Items, func(n corev1.Namespace) bool { return n.Name == want.Name }) {
		return nil
	}
	if err := quota.Fits(r.Policy, engine.Namespaces.GroupResource(), have, nil, want); err != nil {
		return err
	}
	_, err = r.super.Namespaces().Create(ctx, want, metav1.CreateOptions{})
	return client.IgnoreAlreadyExists(err)
}

// fits asks the super cluster what the tenant has, reservations included, as only the leader has a ledger.
func (r reservation) fits(ctx context.Context, old client.Object, want *corev1.Service) error {
	if !r.Policy.Confined() && len(r.Policy.Quota) == 0 {
		return nil
	}
	have, err := r.super.Services(metav1.NamespaceAll).List(ctx, r.owned())
	if err != nil {
		return err
	}
	return quota.Fits(r.Policy, resources.Services.GroupResource(), have, old, want)
}

// fitsUnreserved checks an update that needs no new address or node port, and may add ports or source ranges all the same.
func (r reservation) fitsUnreserved(ctx context.Context) error {
	old, want := toSuper(r.Settings, r.old), toSuper(r.Settings, r.service)
	growth := quota.Growth(resources.Services.GroupResource(), old, want)
	if growth[policy.ServicePorts] <= 0 && growth[policy.SourceRanges] <= 0 {
		return nil
	}
	return r.fits(ctx, old, want)
}

func (r reservation) owned() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: keys.Tenant + "=" + r.ID}
}

// update changes what is allocated to a copy, and not yet where its traffic goes.
func (r reservation) update(ctx context.Context, copied, want *corev1.Service) (*corev1.Service, error) {
	keepRouting(&want.Spec, &copied.Spec)
	old := copied.DeepCopy()
	// A load balancer must have its annotations from its first moment.
	if balanced(copied) != balanced(want) {
		markCounted(r.Policy, copied, want)
		translate.RecordKeys(want)
		translate.MergeMetadata(copied, want)
	}
	fill(copied, want)
	if err := r.fits(ctx, old, copied); err != nil {
		return nil, err
	}
	// Who may connect to one that exists stays as it is, since the request may yet be denied.
	if balanced(old) && balanced(copied) {
		copied.Spec.LoadBalancerSourceRanges = old.Spec.LoadBalancerSourceRanges
	}
	copied.Annotations[keys.UID], copied.Annotations[keys.ReservedAt] = want.Annotations[keys.UID], want.Annotations[keys.ReservedAt]
	delete(copied.Annotations, keys.Hash)
	return r.super.Services(copied.Namespace).Update(ctx, copied, metav1.UpdateOptions{DryRun: r.dryRunOption()})
}

// nameTaken reports whether the request is to create a Service that the tenant has.
func (r reservation) nameTaken(ctx context.Context) (bool, error) {
	if r.old != nil {
		return false, nil
	}
	tenant, err := r.tenantClient()
	if err != nil {
		return false, err
	}
	_, err = tenant.Services(r.service.Namespace).Get(ctx, r.service.Name, metav1.GetOptions{})
	return err == nil, client.IgnoreNotFound(err)
}

func (r reservation) tenantClient() (corev1client.CoreV1Interface, error) {
	api, err := engine.CoreClient(r.tenant, r.Policy.Limits, r.clock)
	return corev1client.New(api), err
}

func (r reservation) dryRunOption() []string {
	if r.dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}
