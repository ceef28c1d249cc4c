package tenants

import (
	"context"
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

const sleepPoll = 2 * time.Second

// sleep stops a tenant's pods and its DNS, and keeps all else. It needs no connection: the tenant's API server is stopping.
func (r *Registry) sleep(ctx context.Context, nc *infrav1.NestedCluster, tenant translate.Settings, message string) (result ctrl.Result, err error) {
	clusters, silentTarget, err := r.targets(ctx, tenant.Tenant)
	if err != nil {
		return ctrl.Result{}, err
	}
	if silentTarget != "" {
		result.RequeueAfter = silentTargetPoll
	}
	usage := ptr.Deref(nc.Status.Usage, infrav1.Usage{})
	usage.Pods = 0
	for _, p := range append([]superCluster{r.home()}, clusters...) {
		if err := p.stopDNS(ctx, tenant); err != nil {
			return ctrl.Result{}, err
		}
		left, stopping, err := p.stopPods(ctx, tenant)
		if err != nil {
			return ctrl.Result{}, err
		}
		usage.Pods += left
		if stopping {
			result.RequeueAfter = sleepPoll
		}
	}
	return result, r.report(ctx, nc, nil, infrav1.AsleepReason, message, &usage)
}

func (p superCluster) stopPods(ctx context.Context, tenant translate.Settings) (left int32, stopping bool, err error) {
	var pods corev1.PodList
	if err := p.List(ctx, &pods, client.MatchingLabels{keys.Tenant: tenant.ID}); err != nil {
		return 0, false, err
	}
	for _, pod := range pods.Items {
		if _, _, ours := tenant.Original(&pod); !ours {
			continue
		}
		left++
		// A finished pod uses nothing, and still has its log.
		if podspec.Finished(&pod) {
			continue
		}
		stopping = true
		if pod.DeletionTimestamp == nil {
			if err := p.stopPod(ctx, &pod); err != nil {
				return 0, false, err
			}
		}
	}
	return left, stopping, nil
}

// stopPod first leaves the marks by which a later session tells this deletion from an eviction. A pod's Secret outlasts its copy.
func (p superCluster) stopPod(ctx context.Context, pod *corev1.Pod) error {
	mark := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "true"}}}`, keys.StoppedBySleep))
	if podtranslate.RunsOnce(pod) {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: podtranslate.TokenSecret(types.UID(pod.Annotations[keys.UID]))}}
		if err := p.Patch(ctx, secret, mark); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	// The answer tells of a pod that has finished since it was listed. An admission policy may refuse every change to a
	// pod that is older than it, which must not keep the tenant's pods running.
	if err := p.Patch(ctx, pod, mark); err != nil && !engine.Refused(err) || podspec.Finished(pod) {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(p.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}))
}

// stopDNS notes the number of replicas, which is the admin's to choose.
func (p superCluster) stopDNS(ctx context.Context, tenant translate.Settings) error {
	dns := &appsv1.Deployment{}
	err := p.Get(ctx, client.ObjectKey{Namespace: tenant.Namespace(metav1.NamespaceSystem), Name: mapping.Own("dns")}, dns)
	if err != nil || *dns.Spec.Replicas == 0 {
		return client.IgnoreNotFound(err)
	}
	stopped := dns.DeepCopy()
	metav1.SetMetaDataAnnotation(&stopped.ObjectMeta, keys.Asleep, strconv.Itoa(int(*dns.Spec.Replicas)))
	stopped.Spec.Replicas = new(int32(0))
	return p.Patch(ctx, stopped, client.MergeFrom(dns))
}
