// Package serviceproxy lets the cluster reach tunnelled pods through their Services.
//
// A tunnelled pod has no address in the cluster. For each of its ports that a Service uses, the cell node listens on a
// proxy port, and publishes that port in an EndpointSlice of the Service. Traffic to the proxy port goes through the
// pod's tunnel.
package serviceproxy

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/gateway"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// Reconciler keeps the proxy ports and EndpointSlices of each Service that selects tunnelled pods.
type Reconciler struct {
	// Client reads from the cache, and Live does not.
	Client  client.Client
	Live    client.Reader
	Events  events.EventRecorder
	Gateway *gateway.Gateway
	// IP is this replica's pod address.
	IP netip.Addr

	ports   portAllocator
	callers callers
}

// SetupWithManager starts the controller. The proxy ports relay traffic until the context ends.
func (r *Reconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager) error {
	r.ports.ctx, r.ports.ip, r.ports.openFlow = ctx, r.IP, r.openFlow
	// The gateway checks a cell's flows to proxy ports itself. The proxy cannot tell which cell such a flow is from,
	// and after a restart a stale EndpointSlice may name a port that another Service now has.
	r.Gateway.IsForeignPort, r.Gateway.BackendOf = r.ports.isForeignPort, r.ports.backendOf
	r.callers.known = cache.NewExpiring()
	// The controller's name is a label in its metrics, so it does not follow the package's.
	return ctrl.NewControllerManagedBy(mgr).Named("doors").
		For(&corev1.Service{}).
		// A Cell is known to be tunnelled before its pod starts, so the pod's own changes are enough.
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(r.servicesOf)).
		Watches(&discoveryv1.EndpointSlice{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, slice client.Object) []ctrl.Request {
			if !isManaged(slice) {
				return nil
			}
			return []ctrl.Request{{NamespacedName: index.ServiceOf(slice)}}
		})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
		Complete(r)
}

func isManaged(slice metav1.Object) bool {
	return slice.GetLabels()[discoveryv1.LabelManagedBy] == keys.CellSliceManager
}

func selects(service *corev1.Service, pod metav1.Object) bool {
	spec := &service.Spec
	return len(spec.Selector) > 0 && spec.ClusterIP != "" && spec.ClusterIP != corev1.ClusterIPNone &&
		labels.SelectorFromValidatedSet(spec.Selector).Matches(labels.Set(pod.GetLabels()))
}

func (r *Reconciler) servicesOf(ctx context.Context, pod client.Object) (requests []ctrl.Request) {
	var services corev1.ServiceList
	_ = r.Client.List(ctx, &services, client.InNamespace(pod.GetNamespace()), client.UnsafeDisableDeepCopy) // The cache fails only as it stops.
	for i := range services.Items {
		if selects(&services.Items[i], pod) {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&services.Items[i])})
		}
	}
	return requests
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: req.Namespace, Name: req.Name}}
	if err := r.Client.Get(ctx, req.NamespacedName, service); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	pods, err := r.podsOf(ctx, service)
	if err != nil {
		return ctrl.Result{}, err
	}
	var backends []backend
	for _, pod := range pods {
		for _, port := range service.Spec.Ports {
			if b, ok := backendFor(pod, port); ok {
				backends = append(backends, b)
			}
		}
	}
	open, allocateErr := r.ports.sync(req.NamespacedName, backends)
	if allocateErr != nil {
		r.Events.Eventf(pods[0].Pod, nil, corev1.EventTypeWarning, "CellNoDoor", "OpenDoor", "The Service %s lacks endpoints: %s", service.Name, allocateErr.Error())
	}
	wanted := map[string]*discoveryv1.EndpointSlice{}
	for _, pod := range pods {
		slice := r.slice(service, pod, open)
		wanted[slice.Name] = slice
	}
	return ctrl.Result{}, errors.Join(allocateErr, r.syncSlices(ctx, service, wanted))
}

// tunnelledPod is a pod that needs proxy ports. It belongs to the cache, and must not be changed.
type tunnelledPod struct {
	*corev1.Pod
	tenant string
}

func (r *Reconciler) podsOf(ctx context.Context, service *corev1.Service) (found []tunnelledPod, _ error) {
	var pods corev1.PodList
	err := r.Client.List(ctx, &pods, client.InNamespace(service.Namespace), client.UnsafeDisableDeepCopy)
	for i := range pods.Items {
		var cell infrav1.Cell
		if pod := &pods.Items[i]; selects(service, pod) && !podspec.Finished(pod) &&
			r.Client.Get(ctx, client.ObjectKey{Name: string(pod.UID)}, &cell, client.UnsafeDisableDeepCopy) == nil && cell.Tunnelled() {
			found = append(found, tunnelledPod{pod, cell.Spec.TenantID})
		}
	}
	return found, err
}

// slice returns the EndpointSlice for one pod. Pods cannot share a slice, because each has its own proxy ports.
func (r *Reconciler) slice(service *corev1.Service, pod tunnelledPod, open map[backend]int32) *discoveryv1.EndpointSlice {
	condition, _ := podspec.Condition(pod.Pod, corev1.PodReady)
	serving, terminating := condition.Status == corev1.ConditionTrue, pod.DeletionTimestamp != nil
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: service.Namespace, Name: fmt.Sprintf("%s-cell-%.8x", service.Name, sha256.Sum256([]byte(service.UID+pod.UID))),
			Labels:          map[string]string{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: keys.CellSliceManager},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID}},
		},
		AddressType: map[bool]discoveryv1.AddressType{true: discoveryv1.AddressTypeIPv4, false: discoveryv1.AddressTypeIPv6}[r.IP.Is4()],
		Endpoints: []discoveryv1.Endpoint{{Addresses: []string{r.IP.String()}, Conditions: discoveryv1.EndpointConditions{
			Ready: new(service.Spec.PublishNotReadyAddresses || serving && !terminating), Serving: &serving, Terminating: &terminating,
		}}},
	}
	for _, port := range service.Spec.Ports {
		if b, _ := backendFor(pod, port); open[b] != 0 {
			slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &port.Name, Protocol: &port.Protocol, Port: new(open[b]), AppProtocol: port.AppProtocol})
		}
	}
	return slice
}

func (r *Reconciler) syncSlices(ctx context.Context, service *corev1.Service, wanted map[string]*discoveryv1.EndpointSlice) error {
	existing, err := index.Slices(ctx, r.Client, service)
	failures := []error{err}
	for i := range existing {
		have, want := &existing[i], wanted[existing[i].Name]
		delete(wanted, have.Name)
		switch {
		case !isManaged(have):
		case want == nil:
			failures = append(failures, client.IgnoreNotFound(r.Client.Delete(ctx, have)))
		case !equality.Semantic.DeepEqual(have.Endpoints, want.Endpoints) || !equality.Semantic.DeepEqual(have.Ports, want.Ports):
			want.ResourceVersion = have.ResourceVersion
			failures = append(failures, r.Client.Update(ctx, want))
		}
	}
	for _, want := range wanted {
		// If the slice already exists, its event triggers another reconcile.
		failures = append(failures, client.IgnoreAlreadyExists(r.Client.Create(ctx, want)))
	}
	return errors.Join(failures...)
}
