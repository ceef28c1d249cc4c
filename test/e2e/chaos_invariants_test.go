//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// contents are the objects of a tenant, or its copies in the super clusters.
type contents struct {
	namespaces corev1.NamespaceList
	pods       corev1.PodList
	services   corev1.ServiceList
	claims     corev1.PersistentVolumeClaimList
	secrets    corev1.SecretList
	policies   networkingv1.NetworkPolicyList
}

func (c *contents) lists() []client.ObjectList {
	return []client.ObjectList{&c.namespaces, &c.pods, &c.services, &c.claims, &c.secrets, &c.policies}
}

func contentsOf(ctx context.Context, from client.Reader, options ...client.ListOption) (c *contents, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*callTimeout)
	defer cancel()
	c = &contents{}
	for _, list := range c.lists() {
		err = cmp.Or(err, from.List(ctx, list, options...))
	}
	return c, err
}

// copies returns the tenant's objects in all super clusters, the home cluster's first, with nodes named as the tenant
// knows them.
func (v *chaosTenant) copies(ctx context.Context) (all *contents, err error) {
	all = &contents{}
	for _, in := range v.clusters() {
		some, failure := contentsOf(ctx, in, client.MatchingLabels{keys.Tenant: v.mapping.ID})
		for _, pod := range some.pods.Items {
			if pod.Spec.NodeName != "" {
				pod.Spec.NodeName = mapping.Node(in.name, pod.Spec.NodeName)
			}
			all.pods.Items = append(all.pods.Items, pod)
		}
		all.namespaces.Items, all.services.Items = append(all.namespaces.Items, some.namespaces.Items...), append(all.services.Items, some.services.Items...)
		all.claims.Items, all.secrets.Items = append(all.claims.Items, some.claims.Items...), append(all.secrets.Items, some.secrets.Items...)
		all.policies.Items, err = append(all.policies.Items, some.policies.Items...), errors.Join(err, failure)
	}
	return all, err
}

func (c *contents) objects() (all []client.Object) {
	for _, list := range c.lists() {
		_ = meta.EachListItem(list, func(obj runtime.Object) error {
			all = append(all, obj.(client.Object))
			return nil
		})
	}
	return all
}

func describe(obj client.Object) string {
	if r, ok := obj.(*record); ok {
		obj = r.Object
	}
	return fmt.Sprintf("%T %s (%.8s)", obj, client.ObjectKeyFromObject(obj), obj.GetUID())
}

// findings are the invariants that do not hold.
type findings []string

func (f *findings) unless(holds bool, about client.Object, format string, args ...any) {
	if !holds {
		*f = append(*f, describe(about)+": "+fmt.Sprintf(format, args...))
	}
}

func (c *chaos) violations(ctx context.Context) []string {
	var found findings
	var nestedClusters infrav1.NestedClusterList
	var planes corev1.PodList
	var namespaces corev1.NamespaceList
	var volumes corev1.PersistentVolumeList
	if err := errors.Join(super.List(ctx, &nestedClusters), super.List(ctx, &planes, client.InNamespace(c.namespace)), super.List(ctx, &volumes),
		super.List(ctx, &namespaces, client.HasLabels{keys.Tenant})); err != nil {
		return []string{err.Error()}
	}
	for _, target := range c.targets {
		var theirs corev1.NamespaceList
		var disks corev1.PersistentVolumeList
		if err := errors.Join(target.List(ctx, &theirs, client.HasLabels{keys.Tenant}), target.List(ctx, &disks)); err != nil {
			return []string{err.Error()}
		}
		namespaces.Items, volumes.Items = append(namespaces.Items, theirs.Items...), append(volumes.Items, disks.Items...)
	}
	living := sets.New[string]()
	for _, nestedCluster := range nestedClusters.Items {
		living.Insert(nestedCluster.Spec.TenantID)
		if nestedCluster.Namespace == c.namespace {
			found.unless(!strings.HasPrefix(nestedCluster.Name, "guest"), &nestedCluster, "it was deleted")
			found.unless(meta.IsStatusConditionTrue(nestedCluster.Status.Conditions, infrav1.ReadyCondition), &nestedCluster, "%v", meta.FindStatusCondition(nestedCluster.Status.Conditions, infrav1.ReadyCondition))
		}
	}
	for _, pod := range planes.Items {
		found.unless(!strings.HasPrefix(pod.Name, "guest"), &pod, "its tenant was deleted")
	}
	for _, namespace := range namespaces.Items {
		found.unless(living.Has(namespace.Labels[keys.Tenant]), &namespace, "its tenant is gone")
	}
	for _, volume := range volumes.Items {
		found.unless(volume.DeletionTimestamp == nil && volume.Status.Phase != corev1.VolumeReleased, &volume, "it has no claim")
	}
	for _, v := range c.tenants {
		inTenant, err := contentsOf(ctx, v)
		inSuper, superErr := v.copies(ctx)
		if err := errors.Join(err, superErr); err != nil {
			return append(found, err.Error())
		}
		v.checkAgreement(&found, inTenant, inSuper)
		v.checkOrphans(&found, inTenant, inSuper)
		v.checkRecords(&found, inTenant, inSuper, volumes.Items)
	}
	return found
}

// copyOf returns the object of a list that is in an original's place. Of several clusters' it prefers a copy.
func copyOf[T any, P interface {
	*T
	client.Object
}](v *chaosTenant, list []T, original client.Object) (found P) {
	for i := range list {
		inSuper := P(&list[i])
		if inSuper.GetNamespace() == v.mapping.Namespace(original.GetNamespace()) && inSuper.GetName() == original.GetName() && (found == nil || !isCopy(found, original)) {
			found = inSuper
		}
	}
	return found
}

func isCopy(inSuper, original client.Object) bool {
	return inSuper.GetAnnotations()[keys.UID] == string(original.GetUID())
}

func mounts(pods []corev1.Pod, claim client.Object) bool {
	return slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		source := pod.Spec.Volumes[0].PersistentVolumeClaim
		return pod.Namespace == claim.GetNamespace() && source != nil && source.ClaimName == claim.GetName()
	})
}

func (v *chaosTenant) checkAgreement(found *findings, inTenant, inSuper *contents) {
	once := sets.New[string]()
	for _, obj := range (&contents{pods: inSuper.pods, claims: inSuper.claims}).objects() {
		found.unless(!once.Has(obj.GetAnnotations()[keys.UID]), obj, "it is in two clusters")
		once.Insert(obj.GetAnnotations()[keys.UID]).Delete("")
	}
	for _, pod := range inTenant.pods.Items {
		sent := copyOf(v, inSuper.pods.Items, &pod)
		found.unless(pod.DeletionTimestamp == nil, &pod, "it is stuck terminating")
		if sent == nil || sent.Status.Phase == corev1.PodPending {
			found.unless(waitsForItsClaim(&pod, inTenant), &pod, "it does not run: %v", pod.Status.Conditions)
			continue
		}
		found.unless(isCopy(sent, &pod) && sent.Labels["round"] == pod.Labels["round"] && sent.Spec.NodeName == pod.Spec.NodeName &&
			sent.Status.PodIP == pod.Status.PodIP && isServing(sent) && isServing(&pod), &pod, "its copy differs, or is not ready")
		found.unless(v.starts.times(pod.UID) > 0, &pod, "it is said to run, and has not been heard from")
	}
	for _, service := range inTenant.services.Items {
		sent := copyOf(v, inSuper.services.Items, &service)
		if slices.Contains(namespaceNames, service.Namespace) {
			found.unless(sent != nil && isCopy(sent, &service) && equality.Semantic.DeepEqual(sent.Spec, service.Spec), &service, "its copy is missing or differs")
		}
	}
	for _, claim := range inTenant.claims.Items {
		found.unless(claim.DeletionTimestamp == nil || mounts(inTenant.pods.Items, &claim), &claim, "it is stuck terminating")
		// A restore brings back a claim whose volume was deleted since, and that says so.
		if sent := copyOf(v, inSuper.claims.Items, &claim); claim.Status.Phase != corev1.ClaimLost && (sent != nil || claim.DeletionTimestamp == nil) {
			found.unless(sent != nil && isCopy(sent, &claim) && sent.Labels["round"] == claim.Labels["round"] && sent.Status.Phase == claim.Status.Phase &&
				sent.Spec.VolumeName == claim.Spec.VolumeName, &claim, "its copy is missing or differs")
		}
	}
	for _, namespace := range inTenant.namespaces.Items {
		found.unless(namespace.DeletionTimestamp == nil, &namespace, "it is stuck terminating")
	}
}

// waitsForItsClaim reports whether a pod would not start in a plain cluster either.
func waitsForItsClaim(pod *corev1.Pod, inTenant *contents) bool {
	return pod.Spec.Volumes[0].PersistentVolumeClaim != nil && !slices.ContainsFunc(inTenant.claims.Items, func(claim corev1.PersistentVolumeClaim) bool {
		return mounts([]corev1.Pod{*pod}, &claim) && claim.DeletionTimestamp == nil && claim.Status.Phase != corev1.ClaimLost
	})
}

func (v *chaosTenant) checkOrphans(found *findings, inTenant, inSuper *contents) {
	originals, wanted := sets.New[string](), sets.New[string]()
	for _, obj := range inTenant.objects() {
		originals.Insert(string(obj.GetUID()))
		if obj.GetNamespace() == "" {
			wanted.Insert(v.mapping.Namespace(obj.GetName()))
		}
	}
	for _, claim := range inSuper.claims.Items {
		if metav1.HasLabel(claim.ObjectMeta, keys.SetAside) {
			originals.Insert(claim.Annotations[keys.UID])
			wanted.Insert(claim.Namespace)
		}
	}
	for _, obj := range inSuper.objects() {
		original, copied := obj.GetAnnotations()[keys.UID]
		token, isToken := strings.CutPrefix(obj.GetName(), mapping.Own("token-"))
		service, isGate := strings.CutPrefix(obj.GetName(), mapping.Own("network-service-"))
		reserved, _ := time.Parse(time.RFC3339, obj.GetAnnotations()[keys.ReservedAt])
		found.unless(obj.GetDeletionTimestamp() == nil, obj, "it is stuck terminating")
		switch {
		case obj.GetNamespace() == "":
			found.unless(wanted.Has(obj.GetName()), obj, "it is an orphan")
		case copied && original == "":
			found.unless(time.Since(reserved) < 2*time.Minute+10*time.Second, obj, "its address has leaked")
		case copied, isToken:
			found.unless(originals.Has(cmp.Or(original, token)), obj, "it is an orphan")
		case isGate:
			found.unless(slices.ContainsFunc(inSuper.services.Items, func(s corev1.Service) bool {
				return s.Namespace == obj.GetNamespace() && s.Name == service && s.Spec.Type == corev1.ServiceTypeNodePort
			}), obj, "it opens a port that no Service publishes")
		}
	}
}

func (v *chaosTenant) checkRecords(found *findings, inTenant, inSuper *contents, volumes []corev1.PersistentVolume) {
	present := sets.New[types.UID]()
	for _, obj := range slices.Concat(inTenant.objects(), inSuper.objects()) {
		present.Insert(obj.GetUID())
	}
	for uid, r := range v.made {
		found.unless(v.starts.times(uid) <= 1+r.revivals, r, "it was started %d times", v.starts.times(uid))
		if r.deletedAt.IsZero() {
			found.unless(present.Has(uid) || r.maybeRolledBack, r, "it is gone, and no one deleted it")
			found.unless(r.copy == "" || present.Has(r.copy), r, "its copy is gone, and no one deleted it")
		}
	}
	for _, claim := range inSuper.claims.Items {
		found.unless(claim.Spec.VolumeName == "" || slices.ContainsFunc(volumes, func(pv corev1.PersistentVolume) bool { return pv.Name == claim.Spec.VolumeName }),
			&claim, "its volume is gone")
	}
}

// reservations returns the Services that hold an address for a request.
func (c *chaos) reservations(ctx context.Context) (held []string, err error) {
	for _, v := range c.tenants {
		var services corev1.ServiceList
		err = errors.Join(err, super.List(ctx, &services, client.MatchingLabels{keys.Tenant: v.mapping.ID}))
		for _, service := range services.Items {
			if original, copied := service.Annotations[keys.UID]; copied && original == "" {
				held = append(held, describe(&service))
			}
		}
	}
	return held, err
}

// writesDuring returns the objects of either side that changed within that time.
func (c *chaos) writesDuring(ctx context.Context, length time.Duration) ([]string, error) {
	var failures error
	versions := func() sets.Set[string] {
		all := sets.New[string]()
		for _, v := range c.tenants {
			inTenant, err := contentsOf(ctx, v)
			inSuper, superErr := v.copies(ctx)
			nestedCluster, clusterErr := read(ctx, super, &infrav1.NestedCluster{ObjectMeta: v.meta})()
			cp, planeErr := v.controlPlane()
			failures = errors.Join(failures, err, superErr, clusterErr, planeErr)
			for _, obj := range append(slices.Concat(inTenant.objects(), inSuper.objects()), nestedCluster, cp) {
				all.Insert(describe(obj) + " at " + obj.GetResourceVersion())
			}
		}
		return all
	}
	before := versions()
	time.Sleep(length)
	return sets.List(versions().SymmetricDifference(before)), failures
}
