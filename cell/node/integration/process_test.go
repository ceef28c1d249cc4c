package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/providers"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

// settingsVariable makes the test program a cell node, so that it can be killed outright and measured alone.
const settingsVariable = "CELL_NODE_TEST_SETTINGS"

// replicas are the pods that the node runs as, in turn.
var replicas = []string{"replica-a", "replica-b"}

type settings struct {
	Host, User, Pod string
	CA, Cert, Key   []byte
	Link, Metrics   string
	Timing          node.Timing
}

func quickTiming() (t node.Timing) {
	t.Fleet.IdlePeriod, t.Fleet.BusyPeriod, t.Fleet.ListLag, t.Fleet.NoCapacityTTL = 500*time.Millisecond, 100*time.Millisecond, 4*time.Second, 10*time.Second
	t.Lifecycle.Retry, t.Lifecycle.CellTimeout = 100*time.Millisecond, 4*time.Second
	return t
}

type process struct {
	settings
	starts int
	cmd    *exec.Cmd
}

func newProcess() (*process, error) {
	config := super.As("cell-node")
	p := &process{settings: settings{
		Host: config.Host, User: config.Impersonate.UserName, CA: config.CAData, Cert: config.CertData, Key: config.KeyData, Timing: quickTiming(),
	}}
	for _, address := range []*string{&p.Link, &p.Metrics} {
		listener, err := listenBelowEphemeral()
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		*address = listener.Addr().String()
	}
	return p, nil
}

// listenBelowEphemeral finds a port that no outgoing connection will take while the node is down.
func listenBelowEphemeral() (listener net.Listener, err error) {
	for range 100 {
		if listener, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", 20000+rand.IntN(10000))); err == nil {
			break
		}
	}
	return listener, err
}

func (p *process) start() error {
	p.Pod, p.starts = replicas[p.starts%len(replicas)], p.starts+1
	content, err := json.Marshal(p.settings)
	if err != nil {
		return err
	}
	p.cmd = exec.Command(os.Args[0])
	// Nothing of the developer's own AWS set-up reaches it. It is only ever killed, so a race must end it to be noticed.
	p.cmd.Env = []string{settingsVariable + "=" + string(content), "AWS_EC2_METADATA_DISABLED=true", "HOME=" + os.DevNull, "GORACE=halt_on_error=1"}
	if *verbose {
		p.cmd.Stderr = os.Stderr
	}
	if _, err := p.cmd.StdinPipe(); err != nil {
		return err
	}
	return p.cmd.Start()
}

func (p *process) answers() error {
	conn, err := net.Dial("tcp", p.Link)
	if err != nil {
		return err
	}
	return conn.Close()
}

// kill reports whether the node was still running.
func (p *process) kill() bool {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
	return !p.cmd.ProcessState.Exited()
}

func beNode(content string) error {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	ctrl.SetLogger(klog.Background())
	var s settings
	scheme := runtime.NewScheme()
	if err := errors.Join(json.Unmarshal([]byte(content), &s), clientgoscheme.AddToScheme(scheme), infrav1.AddToScheme(scheme)); err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(&rest.Config{
		Host: s.Host, QPS: 200, Burst: 400, Impersonate: rest.ImpersonationConfig{UserName: s.User},
		TLSClientConfig: rest.TLSClientConfig{CAData: s.CA, CertData: s.Cert, KeyData: s.Key},
	}, ctrl.Options{Scheme: scheme, Cache: node.CacheOptions(), Metrics: server.Options{BindAddress: s.Metrics}})
	if err != nil {
		return err
	}
	err = node.Setup(mgr, node.Options{
		Namespace: installed.Namespace, PodName: s.Pod, PodIP: "127.0.0.1", LinkAddress: s.Link, KubeletAddress: "127.0.0.1:0",
		Capacity: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("7")}, Open: providers.Open, Timing: s.Timing, Clock: clock.RealClock{},
	})
	if err != nil {
		return err
	}
	return mgr.Start(context.Background())
}
