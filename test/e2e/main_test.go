//go:build e2e

// Package e2e tests the product as its users meet it, in a super cluster that has the provider installed:
//
//	bin/sandbox exec -- go test -tags e2e ./test/e2e
//
// KUBECONFIG must be the super admin's, the cluster's Service addresses must be in reach, and kubectl, clusterctl and
// kubectl-nested must be on PATH. With -keep after the package, the shared tenants stay for the next run.
package e2e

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
	"k8s.io/client-go/kubernetes/scheme"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

const (
	providerNamespace = "nested-system"
	// waitTimeout bounds every wait. Only a failure takes that long.
	waitTimeout = 3 * time.Minute
)

var keep = flag.Bool("keep", false, "use the shared tenants of an earlier run, and leave them for the next")

var (
	super *cluster
	// workDir holds the tenants' kubeconfigs.
	workDir string
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	SetDefaultEventuallyTimeout(waitTimeout)
	SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	// The tests mostly wait, so more of them can run at once than there are cores. The command line overrides this.
	if err := flag.Set("test.parallel", "6"); err != nil {
		return err
	}
	flag.Parse()
	err = errors.Join(clusterv1.AddToScheme(scheme.Scheme), infrav1.AddToScheme(scheme.Scheme), controlplanev1.AddToScheme(scheme.Scheme))
	if err != nil {
		return err
	}
	// ~/.kube/config is never used: these tests restart the provider.
	kubeconfig := os.Getenv("KUBECONFIG")
	if kubeconfig == "" {
		return errors.New("KUBECONFIG is not set; run: bin/sandbox exec -- go test -tags e2e ./test/e2e")
	}
	if super, err = connect(kubeconfig); err != nil {
		return err
	}
	if _, err := super.kubectl(context.Background(), "nested", "list"); err != nil {
		return err
	}
	if workDir, err = os.MkdirTemp("", "nested-e2e"); err != nil {
		return err
	}
	m.Run()
	return errors.Join(removeSharedTenants(), os.RemoveAll(workDir))
}
