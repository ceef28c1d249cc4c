package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/cloudnativelabs/kube-router/v2/pkg/controllers/netpol"
	"github.com/cloudnativelabs/kube-router/v2/pkg/healthcheck"
	"github.com/cloudnativelabs/kube-router/v2/pkg/metrics"
	router "github.com/cloudnativelabs/kube-router/v2/pkg/options"
	"github.com/cloudnativelabs/kube-router/v2/pkg/svcip"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
)

// pause is the least time between two rewrites of the rules that no pod waits for.
const pause = 500 * time.Millisecond

type options struct{ kubeconfig, node, services, socket string }

type enforcer struct {
	view       *view
	controller *netpol.NetworkPolicyController
	synced     chan struct{}
	syncing    sync.Mutex
}

// syncTimes is the only way in which kube-router says that a sync has ended.
type syncTimes struct {
	prometheus.Histogram
	ended chan<- struct{}
}

func (s syncTimes) Observe(seconds float64) {
	klog.InfoS("Wrote the rules", "seconds", seconds)
	s.ended <- struct{}{}
}

// useLegacyTables has kube-router find iptables-legacy under the usual names. The other backend sends a table as one
// netlink message, which in a user namespace cannot hold more than some 500 rules.
func useLegacyTables() error {
	program, err := exec.LookPath("xtables-legacy-multi")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("/run", "enforcer")
	if err != nil {
		return err
	}
	for _, name := range []string{"iptables", "iptables-save", "iptables-restore"} {
		err = errors.Join(err, os.Symlink(program, filepath.Join(dir, name)))
	}
	return errors.Join(err, os.Setenv("PATH", dir+":"+os.Getenv("PATH")))
}

func serve(o options) error {
	if err := useLegacyTables(); err != nil {
		return err
	}
	connection, err := clientcmd.BuildConfigFromFlags("", o.kubeconfig)
	if err != nil {
		return err
	}
	api, err := kubernetes.NewForConfig(connection)
	if err != nil {
		return err
	}
	e := &enforcer{view: watch(api, o.node), synced: make(chan struct{})}
	if err := e.start(api, o); err != nil {
		return err
	}
	go func() {
		for range e.view.changed {
			e.sync()
			time.Sleep(pause)
		}
	}()
	_ = os.Remove(o.socket) // It is an earlier run's.
	listener, err := net.Listen("unix", o.socket)
	if err != nil {
		return err
	}
	http.HandleFunc("POST /{namespace}/{name}/{uid}/{address}", e.admit)
	return http.Serve(listener, nil)
}

func (e *enforcer) start(api kubernetes.Interface, o options) error {
	config := router.NewKubeRouterConfig()
	config.HostnameOverride, config.ClusterIPCIDRs, config.EnableIPv4 = o.node, []string{o.services}, true
	config.MetricsEnabled, config.IPTablesSyncPeriod = true, 1<<62
	metrics.ControllerIptablesSyncTime = syncTimes{metrics.ControllerIptablesSyncTime, e.synced}
	ranges, err := svcip.NewValidator(svcip.Config{ClusterIPCIDRs: config.ClusterIPCIDRs, EnableIPv4: true})
	if err != nil {
		return err
	}
	tables, sets, err := netpol.NewIPTablesHandlers(config)
	if err != nil {
		return err
	}
	shown := e.view.shown
	e.controller, err = netpol.NewNetworkPolicyController(api, config, shown.pods, shown.policies, shown.namespaces, &sync.Mutex{}, nil, tables, sets, ranges)
	if err != nil {
		return err
	}
	heartbeats, running := make(chan *healthcheck.ControllerHeartbeat), &sync.WaitGroup{}
	go func() {
		for range heartbeats {
		}
	}()
	running.Add(1)
	e.view.refresh()
	go e.controller.Run(heartbeats, wait.NeverStop, running)
	<-e.synced
	return nil
}

// sync returns when the rules are as new as the caches were at the call.
func (e *enforcer) sync() {
	e.syncing.Lock()
	defer e.syncing.Unlock()
	if e.view.refresh() {
		e.controller.RequestFullSync()
		<-e.synced
	}
}

func (e *enforcer) admit(w http.ResponseWriter, r *http.Request) {
	err := wait.PollUntilContextCancel(r.Context(), 10*time.Millisecond, true, func(context.Context) (bool, error) {
		return e.view.assign(r.PathValue("namespace")+"/"+r.PathValue("name"), types.UID(r.PathValue("uid")), r.PathValue("address")), nil
	})
	if err != nil {
		http.Error(w, "the pod is not known", http.StatusNotFound)
		return
	}
	e.sync()
}
