package controllers

import (
	"context"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

// The controllers run for the whole suite, with the manager's shipped rights. Each test has a namespace of its own.
var (
	provider *installed.Provider
	// base is what the running controllers are made of.
	base wiring
)

func TestMain(m *testing.M) {
	options := Options{OwnNamespace: installed.Namespace, Concurrency: 4, Clock: clock.RealClock{}, AgentImage: "manager", Build: "newer", MaxRolling: 2}
	// No tenant runs, so the suite's API server also stands for every tenant's.
	options.Connect = func(*rest.Config, client.Options) (client.Client, error) { return provider.Admin, nil }
	options.DialWaker = theWaker.dial
	installed.Suite{ServiceRange: "10.0.0.0/20", Cache: options.Cache, WrapTransport: recordWrites, Setup: func(ctx context.Context, p *installed.Provider, mgr ctrl.Manager) error {
		provider = p
		serving, err := pki.NewAuthority("serving", time.Now())
		if err != nil {
			return err
		}
		meta := metav1.ObjectMeta{Namespace: installed.Namespace, Name: names.ServingAuthority}
		if err := p.Admin.Create(ctx, &corev1.Secret{ObjectMeta: meta, Data: serving.Data()}); err != nil {
			return err
		}
		if err := theWaker.start(ctx, p.Admin, serving); err != nil {
			return err
		}
		base = newWiring(mgr, options)
		return base.setup(mgr)
	}}.Main(m)
}

// writesKey, in a request's context, holds a *[]string to which the request is added if it writes.
type writesKey struct{}

func recordWrites(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		if log, tracked := req.Context().Value(writesKey{}).(*[]string); tracked && req.Method != http.MethodGet {
			*log = append(*log, req.Method+" "+req.URL.Path)
		}
		return next.RoundTrip(req)
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
