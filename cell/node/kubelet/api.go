// Package kubelet serves the virtual node's kubelet API. It proxies a request about a pod to that pod's cell, and
// answers a request about the node by merging the answers of all cells.
package kubelet

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/gateway"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/savedlog"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// API is the kubelet API. Serve authenticates its callers, and Handler alone does not.
type API struct {
	// Cache has the node's pods, and Live reads from the API server.
	Cache, Live client.Reader
	Gateway     *gateway.Gateway
	NodeName    string
	TLS         daemon.TLS
	Clock       clock.PassiveClock
}

// Handler returns the routes.
func (a API) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok")) })
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", a.forPod(a.logs))
	mux.HandleFunc("/exec/{namespace}/{pod}/{container}", a.forPod(a.forward))
	mux.HandleFunc("/attach/{namespace}/{pod}/{container}", a.forPod(a.forward))
	mux.HandleFunc("/portForward/{namespace}/{pod}", a.forPod(a.forward))
	mux.HandleFunc("GET /stats/summary", a.summary)
	mux.HandleFunc("GET /metrics/resource", a.metrics)
	mux.HandleFunc("GET /metrics/cadvisor", a.metrics)
	mux.HandleFunc("GET /metrics/probes", a.metrics)
	return mux
}

func (a API) forPod(serve func(http.ResponseWriter, *http.Request, *corev1.Pod)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		pod, key := &corev1.Pod{}, client.ObjectKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("pod")}
		if err := a.Cache.Get(r.Context(), key, pod); err != nil {
			http.Error(w, fmt.Sprintf("pod %q does not exist", key.Name), http.StatusNotFound)
			return
		}
		serve(w, r, pod)
	}
}

func (a API) forward(w http.ResponseWriter, r *http.Request, pod *corev1.Pod) {
	connection := a.Gateway.Connection(string(pod.UID))
	switch {
	case connection != nil:
		connection.ServeHTTP(w, r)
	case podspec.Finished(pod):
		http.Error(w, fmt.Sprintf("pod %q has finished and its VM is gone", pod.Name), http.StatusBadRequest)
	case pod.Status.StartTime == nil:
		http.Error(w, fmt.Sprintf("container %q in pod %q is waiting to start: it has no VM yet", r.PathValue("container"), pod.Name), http.StatusBadRequest)
	default:
		http.Error(w, fmt.Sprintf("the VM of pod %q is not connected", pod.Name), http.StatusServiceUnavailable)
	}
}

func (a API) logs(w http.ResponseWriter, r *http.Request, pod *corev1.Pod) {
	if !podspec.Finished(pod) {
		a.forward(w, r, pod)
		return
	}
	var options corev1.PodLogOptions
	if err := decodeLogOptions(r.URL.Query(), &options); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	options.Container = r.PathValue("container")
	// Once the log is saved, the VM may go at any moment.
	switch content, saved, err := savedlog.Read(r.Context(), a.Live, pod, options, a.Clock.Now()); {
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case saved:
		w.Header().Set("Content-Type", "text/plain")
		_, _ = w.Write(content)
	default:
		a.forward(w, r, pod)
	}
}

func decodeLogOptions(query url.Values, options *corev1.PodLogOptions) error {
	return errors.Join(
		parameter(query, "previous", &options.Previous, runtime.Convert_Slice_string_To_bool),
		parameter(query, "timestamps", &options.Timestamps, runtime.Convert_Slice_string_To_bool),
		parameter(query, "tailLines", &options.TailLines, runtime.Convert_Slice_string_To_Pointer_int64),
		parameter(query, "limitBytes", &options.LimitBytes, runtime.Convert_Slice_string_To_Pointer_int64),
		parameter(query, "sinceSeconds", &options.SinceSeconds, runtime.Convert_Slice_string_To_Pointer_int64),
		parameter(query, "sinceTime", &options.SinceTime, metav1.Convert_Slice_string_To_Pointer_v1_Time),
	)
}

func parameter[T any](query url.Values, name string, into *T, convert func(*[]string, *T, conversion.Scope) error) error {
	if values, given := query[name]; given {
		if err := convert(&values, into, nil); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
