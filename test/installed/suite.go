package installed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/onsi/gomega"
	"k8s.io/client-go/transport"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// Suite runs a package's tests beside some of the manager's controllers, which have the manager's shipped rights.
type Suite struct {
	// ServiceRange, if set, replaces the 254 cluster IPs of the API server.
	ServiceRange string
	// Cache, if set, returns the options of the manager's cache.
	Cache func() (cache.Options, error)
	// WrapTransport, if set, sees every request that the manager makes.
	WrapTransport transport.WrapperFunc
	// Setup adds the controllers to the manager, before it starts.
	Setup func(context.Context, *Provider, ctrl.Manager) error
}

// Main is the body of a TestMain.
func (s Suite) Main(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	gomega.SetDefaultEventuallyTimeout(time.Minute)
	gomega.SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	if err := s.run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (s Suite) run(m *testing.M) (err error) {
	provider, err := start(cmp.Or(s.ServiceRange, defaultServiceRange))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, provider.Stop()) }()

	options := ctrl.Options{Scheme: provider.Admin.Scheme(), Metrics: server.Options{BindAddress: "0"}}
	if s.Cache != nil {
		if options.Cache, err = s.Cache(); err != nil {
			return err
		}
	}
	config := provider.As("manager")
	config.Wrap(s.WrapTransport)
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if err := s.Setup(ctx, provider, mgr); err != nil {
		return err
	}
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	m.Run()
	cancel()
	return <-stopped
}
