// Package integration tests the cell node as a process, under its shipped RBAC, between a real API server and the local
// cloud. The VMs are simulated: each speaks the link's protocol, and plays a kubelet.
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
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/runas"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

var verbose = flag.Bool("node-log", false, "print the cell node's log")

var (
	super *installed.Provider
	// running is the node. A test that stops it must not be parallel.
	running *process
)

func TestMain(m *testing.M) {
	var err error
	if settings := os.Getenv(settingsVariable); settings != "" {
		err = beNode(settings)
	} else {
		err = run(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "integration:", err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	// The tests mostly wait, so more can run at once than there are cores. The command line still decides.
	if err := flag.Set("test.parallel", "8"); err != nil {
		return err
	}
	flag.Parse()
	log.SetLogger(logr.Discard())
	// Only a failure takes that long.
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)

	if super, err = installed.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, super.Stop()) }()
	for _, name := range replicas {
		replica := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: installed.Namespace, Name: name}, Spec: oneContainer()}
		replica.Spec.ServiceAccountName = "nested-cell-node"
		replica.Spec.SecurityContext, replica.Spec.Containers[0].SecurityContext = runas.For(&corev1.Namespace{}), runas.Container()
		if err := super.Admin.Create(context.Background(), replica); err != nil {
			return err
		}
	}
	if running, err = newProcess(); err != nil {
		return err
	}
	defer running.kill()
	if err := running.start(); err != nil {
		return err
	}
	m.Run()
	return nil
}

func oneContainer() corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app:1"}}}
}
