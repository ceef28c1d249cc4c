package controllers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

// The controllers run for the whole suite, with the manager's shipped rights. Each test has a namespace of its own.
var (
	provider *installed.Provider
	// base is what the running controllers are made of.
	base reconciler
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	if err := runSuite(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSuite(m *testing.M) (err error) {
	if provider, err = installed.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, provider.Stop()) }()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	serving, err := pki.NewAuthority("serving", time.Now())
	if err != nil {
		return err
	}
	meta := metav1.ObjectMeta{Namespace: installed.Namespace, Name: names.ServingAuthority}
	if err := provider.Admin.Create(ctx, &corev1.Secret{ObjectMeta: meta, Data: serving.Data()}); err != nil {
		return err
	}
	options := Options{OwnNamespace: installed.Namespace, Concurrency: 4, Clock: clock.RealClock{}, AgentImage: "manager", Build: "newer", MaxRolling: 2}
	// No tenant runs. The chores that a control plane has for one are done in the super cluster.
	options.Connect = func(*rest.Config, client.Options) (client.Client, error) { return provider.Admin, nil }
	cache, err := options.Cache()
	if err != nil {
		return err
	}
	config := provider.As("manager")
	config.Wrap(recordWrites)
	mgr, err := ctrl.NewManager(config, ctrl.Options{Scheme: provider.Admin.Scheme(), Cache: cache, Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	base = newReconciler(mgr, options)
	if err := base.setupAll(mgr); err != nil {
		return err
	}
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	m.Run()
	cancel()
	return <-stopped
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
