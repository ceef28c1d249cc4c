package vnagent

import (
	"context"
	"net/http"
	"path"
	"strings"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// handler serves a known caller. It returns an error only if it has written nothing.
type handler func(w http.ResponseWriter, r *http.Request, caller mapping.Tenant) error

type callerKey struct{}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r, r.Context().Value(callerKey{}).(mapping.Tenant)); err != nil {
		writeError(w, r, err)
	}
}

// routes returns all that the agent serves.
func (a *agent) routes() http.Handler {
	kubelet, aggregated := a.kubeletRoutes(), a.aggregatedRoutes()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/"); first == "apis" || first == "openapi" {
			aggregated.ServeHTTP(w, r)
		} else {
			kubelet.ServeHTTP(w, r)
		}
	})
}

// kubeletRoutes returns the kubelet API. The caller is identified before anything else is looked at.
func (a *agent) kubeletRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", handler(notServed))
	mux.Handle("GET /healthz", handler(healthz))
	mux.Handle("GET /pods", handler(a.podList))
	mux.Handle("GET /stats/summary", handler(a.summary))
	for _, source := range []string{"/metrics/cadvisor", "/metrics/resource", "/metrics/probes"} {
		mux.Handle("GET "+source, a.metrics(source))
	}
	mux.Handle("GET /containerLogs/{namespace}/{pod}/{container}", a.forward(logs))
	for _, method := range []string{"GET ", "POST "} {
		for _, pod := range []string{"/{namespace}/{pod}", "/{namespace}/{pod}/{uid}"} {
			mux.Handle(method+"/exec"+pod+"/{container}", a.forward(exec))
			mux.Handle(method+"/attach"+pod+"/{container}", a.forward(attach))
			mux.Handle(method+"/portForward"+pod, a.forward(portForward))
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cluster, err := a.callers.identify(r)
		if err != nil {
			writeError(w, r, err)
			return
		}
		release, err := a.admit(r, cluster)
		if err != nil {
			writeError(w, r, err)
			return
		}
		defer release()
		r = r.Clone(context.WithValue(r.Context(), callerKey{}, tenantOf(cluster)))
		// The mux would answer a path that is not clean with a redirect.
		if clean := path.Clean("/" + r.URL.Path); r.URL.RawPath == "" && (r.URL.Path == clean || r.URL.Path == clean+"/") {
			r.URL.Path = clean
			mux.ServeHTTP(w, r)
			return
		}
		writeError(w, r, refuse(http.StatusBadRequest, "the path %q is not in its plain form", r.URL.EscapedPath()))
	})
}

func healthz(w http.ResponseWriter, _ *http.Request, _ mapping.Tenant) error {
	send(w, "text/plain; charset=utf-8", []byte("ok"))
	return nil
}

func notServed(_ http.ResponseWriter, r *http.Request, _ mapping.Tenant) error {
	return refuse(http.StatusForbidden, "%s %q is not served: the node is shared, and a tenant reaches only its own pods",
		r.Method, r.URL.Path)
}

// send writes a whole answer. A failure means that the caller has gone, so there is no one to tell.
func send(w http.ResponseWriter, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(body)
}
