package controllers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

var (
	provider *installed.Provider
	// asManager has the manager's shipped rights and no cache.
	asManager client.Client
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

// runSuite runs the tests beside the NestedCluster controller.
func runSuite(m *testing.M) (err error) {
	if provider, err = installed.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, provider.Stop()) }()
	if asManager, err = client.New(provider.As("manager"), client.Options{Scheme: provider.Admin.Scheme()}); err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(provider.As("manager"), ctrl.Options{Scheme: provider.Admin.Scheme(), Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	if err := (&NestedClusterReconciler{Client: mgr.GetClient()}).SetupWithManager(mgr); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	m.Run()
	cancel()
	return <-stopped
}

func newNamespace(t *testing.T) string {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	NewWithT(t).Expect(provider.Admin.Create(t.Context(), ns)).To(Succeed())
	return ns.Name
}
