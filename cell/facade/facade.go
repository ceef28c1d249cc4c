// Package facade serves the Kubernetes API to a cell's kubelet and kube-proxy. It has one pod, and the objects that the
// pod needs.
//
// Reads are answered from the view that the cell node pushes, so they keep working without a link. A request that
// cannot be answered in full yet waits, because a kubelet that is shown no pod stops the one that it runs.
package facade

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	certificatesv1beta1 "k8s.io/api/certificates/v1beta1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
)

// Facade is an http.Handler. It does not authenticate its callers.
type Facade struct {
	upstream *http.Client
	gpus     int64
	mux      *http.ServeMux
	denied   atomic.Int64

	// synced opens with the first whole Update, admitting once the Node has room for the pod, and released with
	// Release.
	synced, admitting, released gate
	// started opens with synced or with Warm. It guards the requests that do not depend on the pod.
	started gate
	// warmAllocatable stands in for the pod's requests while the cell is warm.
	warmAllocatable corev1.ResourceList

	// writing serializes Updates and the kubelet's own writes.
	writing                                                       sync.Mutex
	pod                                                           atomic.Pointer[corev1.Pod]
	pods, accounts, secrets, configMaps, services, endpointSlices *table
}

// New returns a Facade for a pod that needs the given number of GPUs. It calls the cell node at link.URL through
// upstream.
func New(upstream http.RoundTripper, gpus int64) *Facade {
	core := corev1.SchemeGroupVersion
	f := &Facade{
		upstream: &http.Client{Transport: upstream, Timeout: upstreamTimeout}, gpus: gpus, mux: http.NewServeMux(),
		started: newGate(), synced: newGate(), admitting: newGate(), released: newGate(),

		pods:           newTable(core, "Pod", "pods"),
		accounts:       newTable(core, "ServiceAccount", "serviceaccounts"),
		secrets:        newTable(core, "Secret", "secrets"),
		configMaps:     newTable(core, "ConfigMap", "configmaps"),
		services:       newTable(core, "Service", "services"),
		endpointSlices: newTable(discoveryv1.SchemeGroupVersion, "EndpointSlice", "endpointslices"),
	}
	f.routeReads()
	f.routeLocal()
	f.routeUpstream()
	f.handle("/", f.deny)
	return f
}

func (f *Facade) routeReads() {
	f.handle("GET "+f.pods.path(""), f.admitting.before(f.released.before(f.pods.serveCollection)))
	for _, t := range []*table{f.accounts, f.secrets, f.configMaps, f.services, f.endpointSlices} {
		f.handle("GET "+t.path(""), t.serveCollection)
		f.handle("GET "+t.path(inNamespace), t.serveCollection)
		f.handle("GET "+t.path(inNamespace)+"/{name}", t.serveOne)
	}
	resourceSlices := newTable(resourcev1.SchemeGroupVersion, "ResourceSlice", "resourceslices")
	for _, empty := range []*table{
		newTable(storagev1.SchemeGroupVersion, "CSIDriver", "csidrivers"),
		newTable(nodev1.SchemeGroupVersion, "RuntimeClass", "runtimeclasses"),
		newTable(certificatesv1beta1.SchemeGroupVersion, "ClusterTrustBundle", "clustertrustbundles"),
		newTable(networkingv1.SchemeGroupVersion, "ServiceCIDR", "servicecidrs"),
		resourceSlices,
	} {
		f.handleEarly("GET "+empty.path(""), empty.serveCollection)
	}
	// The kubelet clears these when it starts.
	f.handleEarly("DELETE "+resourceSlices.path(""), resourceSlices.serveCollection)
}

func (f *Facade) routeLocal() {
	nodes := local{newTable(corev1.SchemeGroupVersion, "Node", "nodes"), &f.writing, f.storeNode}
	csiNodes := local{newTable(storagev1.SchemeGroupVersion, "CSINode", "csinodes"), &f.writing, nil}
	leases := local{newTable(coordinationv1.SchemeGroupVersion, "Lease", "leases"), &f.writing, nil}
	for path, l := range map[string]local{nodes.path(""): nodes, csiNodes.path(""): csiNodes, leases.path(inNamespace): leases} {
		f.handleEarly("POST "+path, l.create)
		f.handleEarly("GET "+path+"/{name}", l.serveOne)
		f.handleEarly("PUT "+path+"/{name}", l.update)
		f.handleEarly("PATCH "+path+"/{name}", l.patch)
	}
	f.handleEarly("PATCH "+nodes.path("")+"/{name}/status", nodes.patch)
	// The kubelet admits a pod against its cache of the Node, so that cache must never hold one without room.
	f.handleEarly("GET "+nodes.path(""), f.admitting.before(nodes.serveCollection))
}

func (f *Facade) handle(pattern string, h handler) { f.mux.Handle(pattern, f.synced.before(h)) }

func (f *Facade) handleEarly(pattern string, h handler) { f.mux.Handle(pattern, f.started.before(h)) }

// Warm lets the kubelet start before there is a pod, on a Node with at least these allocatable resources. Call it
// before serving.
func (f *Facade) Warm(allocatable corev1.ResourceList) {
	f.warmAllocatable = allocatable
	f.started.open()
}

func (f *Facade) ServeHTTP(w http.ResponseWriter, r *http.Request) { f.mux.ServeHTTP(w, r) }

// Admitting is closed once the kubelet has a Node that it can admit the pod to.
func (f *Facade) Admitting() <-chan struct{} { return f.admitting.opened }

// Release lets the kubelet see the pod, as soon as it can admit it.
func (f *Facade) Release() { f.released.open() }

// Denied returns how many requests have been answered with 403.
func (f *Facade) Denied() int64 { return f.denied.Load() }

func (f *Facade) deny(_ http.ResponseWriter, r *http.Request) error {
	f.denied.Add(1)
	klog.InfoS("Denied a request", "method", r.Method, "path", r.URL.Path)
	return apierrors.NewForbidden(schema.GroupResource{}, "", fmt.Errorf("a cell may not %s %s", r.Method, r.URL.Path))
}
