// Package integration tests the whole syncer, under its shipped RBAC, between real API servers. No controller,
// scheduler or kubelet runs on either side: the tests play those parts.
package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/enforcing"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

const (
	// timeout bounds every wait. Only a failure takes that long.
	timeout = time.Minute
	// quiet is how long a test watches for something that must not happen.
	quiet = time.Second
)

var verbose = flag.Bool("syncer-log", false, "print the syncer's log")

var (
	super *installed.Provider
	// network is what the syncer's probe finds. A test that changes it must not be parallel.
	network *enforcing.Agent
	// running is the syncer. A test that stops it must not be parallel.
	running *process
	// hardened and trusted are tenants under the two shipped profiles, shared by the tests.
	hardened, trusted *tenant
)

func TestMain(m *testing.M) {
	flag.Parse()
	logger := logr.Discard()
	if *verbose {
		logger = textlogger.NewLogger(textlogger.NewConfig(textlogger.Verbosity(2)))
	}
	klog.SetLogger(logger)
	log.SetLogger(logger)
	SetDefaultEventuallyTimeout(timeout)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	SetDefaultConsistentlyDuration(quiet)
	SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, "integration:", err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	ctx := context.Background()
	if super, err = installed.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, super.Stop()) }()
	for _, profile := range infrav1.ShippedProfiles() {
		if err := super.Admin.Create(ctx, &profile); err != nil {
			return err
		}
	}
	// A pod with a public address outside these ranges keeps its tenant from starting more.
	for name, pods := range map[string]string{"node-1": "192.0.2.0/24", "node-2": "198.51.100.0/24"} {
		if err := addNode(ctx, name, nil); err != nil {
			return err
		}
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"podCIDR": %q}}`, pods))
		if err := super.Admin.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, patch); err != nil {
			return err
		}
	}
	if network, err = enforcing.Start(ctx, super.Admin, installed.Namespace); err != nil {
		return err
	}
	defer network.Close()
	if running, err = newProcess(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.remove()) }()
	if err := running.start(); err != nil {
		return err
	}
	if hardened, err = startTenant(ctx, "hardened", infrav1.DefaultProfile); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, hardened.stop()) }()
	if trusted, err = startTenant(ctx, "trusted", infrav1.TrustedProfile); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, trusted.stop()) }()
	m.Run()
	return nil
}
