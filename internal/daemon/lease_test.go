package daemon

import (
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
)

// stall is longer than the customary lease of 15 seconds.
const stall = 20 * time.Second

func TestALeaderSitsOutAStallOfTheAPIServer(t *testing.T) {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	// Nothing is dialled: the manager watches no kind, and its lease is in memory.
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	g.Expect(clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"super": {Server: "https://127.0.0.1:0"}},
		Contexts:       map[string]*api.Context{"super": {Cluster: "super"}},
		CurrentContext: "super",
	}, kubeconfig)).To(Succeed())
	d, lock := New("test"), &slowLock{}
	g.Expect(pflag.CommandLine.Parse([]string{
		"--leader-elect", "--kubeconfig=" + kubeconfig, "--health-addr=0", "--diagnostics-address=0",
	})).To(Succeed())
	t.Setenv("POD_NAMESPACE", "nested-system")
	g.Expect(d.prepare()).To(Succeed())
	mgr, err := d.NewManager(ctrl.Options{LeaderElectionResourceLockInterface: lock})
	g.Expect(err).NotTo(HaveOccurred())
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(t.Context()) }()
	g.Eventually(mgr.Elected()).Should(BeClosed())

	lock.gate.Lock()
	time.Sleep(stall)
	before := lock.renewals.Load()
	lock.gate.Unlock()

	// The first may be a departing leader's release.
	g.Eventually(func() int32 {
		g.Expect(stopped).NotTo(Receive())
		return lock.renewals.Load()
	}).Should(BeNumerically(">", before+1))
}

// slowLock is a lease that no one else wants, whose writes wait at a gate.
type slowLock struct {
	resourcelock.Interface
	gate     sync.Mutex
	renewals atomic.Int32
}

func (*slowLock) Identity() string   { return "leader" }
func (*slowLock) Describe() string   { return "lease" }
func (*slowLock) RecordEvent(string) {}

func (*slowLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	return &resourcelock.LeaderElectionRecord{}, nil, ctx.Err()
}

func (l *slowLock) Update(ctx context.Context, _ resourcelock.LeaderElectionRecord) error {
	l.gate.Lock()
	defer l.gate.Unlock()
	if ctx.Err() == nil {
		l.renewals.Add(1)
	}
	return ctx.Err()
}
