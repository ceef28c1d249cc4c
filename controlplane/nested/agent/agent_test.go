package agent

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/archive"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/etcd"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
)

var tenant = workload.Tenant{Namespace: "team", Cluster: "demo"}

// member is the shipped version of etcd, on loopback.
type member struct {
	*WithT
	*etcd.Peer
	t       *testing.T
	volume  string
	metrics string
	stop    func()
}

func newMember(t *testing.T) *member {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	return &member{WithT: g, t: t, volume: t.TempDir()}
}

func (m *member) command(flags ...string) (cmd *exec.Cmd, url string) {
	cache, err := parts.OpenHere(os.Stderr)
	m.Expect(err).NotTo(HaveOccurred())
	program, err := cache.Program(m.t.Context(), parts.Etcd, "etcd")
	m.Expect(err).NotTo(HaveOccurred())
	var addresses [3]string
	for i := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		m.Expect(err).NotTo(HaveOccurred())
		defer func() { m.Expect(listener.Close()).To(Succeed()) }()
		addresses[i] = listener.Addr().String()
	}
	url, m.metrics = "http://"+addresses[0], addresses[2]
	return exec.CommandContext(m.t.Context(), program, append(flags, "--name="+tenant.Member(0), "--data-dir="+filepath.Join(m.volume, dataDir),
		"--listen-client-urls="+url, "--advertise-client-urls="+url, "--listen-peer-urls=http://"+addresses[1], "--listen-metrics-urls=http://"+m.metrics)...), url
}

func (m *member) start(flags ...string) {
	cmd, url := m.command(flags...)
	m.Expect(cmd.Start()).To(Succeed())
	peer, err := etcd.Dial(nil, url, "")
	m.Expect(err).NotTo(HaveOccurred())
	m.Peer, m.stop = peer, func() { _, _, _ = peer.Close(), cmd.Process.Signal(os.Interrupt), cmd.Wait() }
	m.t.Cleanup(m.stop)
	m.Eventually(func(ctx context.Context) (map[string]etcd.Member, error) { return peer.Members(ctx) }).WithContext(m.t.Context()).Should(HaveLen(1))
}

func (m *member) put(value string) int64 {
	reply, err := m.Put(m.t.Context(), "key", value)
	m.Expect(err).NotTo(HaveOccurred())
	return reply.Header.Revision
}

func (m *member) get(options ...clientv3.OpOption) (string, error) {
	reply, err := m.Get(m.t.Context(), "key", options...)
	if err != nil {
		return "", err
	}
	return string(reply.Kvs[0].Value), nil
}

func closedClusterArgs() []string {
	data := tenant.ClosedInitialCluster().Data
	return []string{"--initial-cluster=" + data[workload.InitialClusterKey], "--initial-cluster-state=" + data[workload.InitialClusterStateKey]}
}

func TestAMemberWithNoDataExitsUnlessTheInitialClusterNamesIt(t *testing.T) {
	m := newMember(t)
	for range 2 {
		cmd, _ := m.command(closedClusterArgs()...)
		log, err := cmd.CombinedOutput()
		m.Expect(err).To(HaveOccurred())
		// That much of the log becomes the termination message.
		m.Expect(string(log[max(0, len(log)-2048):])).To(ContainSubstring(workload.NotInInitialCluster))
	}
}

func TestBackupAndSeed(t *testing.T) {
	m, ctx, store := newMember(t), t.Context(), archive.Dir(t.TempDir())
	m.start()
	m.put("old")
	m.found("one", nil)
	keys := newKeys(m.WithT)
	receipt, err := Backup(ctx, backupTo("monday"), m.Peer, archive.Contents{}, store, keys, t.TempDir())
	m.Expect(err).NotTo(HaveOccurred())
	seen := m.put("new")
	seed := func(id string, from *v1alpha1.Archive) error {
		m.stop()
		defer m.start(closedClusterArgs()...)
		return Seed(ctx, workload.Task{Tenant: tenant, ID: id, Archive: from}, store, keys, m.volume, t.TempDir())
	}

	m.Expect(seed("wrong", &v1alpha1.Archive{Path: "monday", SHA256: strings.Repeat("0", 64)})).To(MatchError(archive.ErrUnusable))
	m.Expect(m.get()).To(Equal("new"))

	monday := &v1alpha1.Archive{Path: "monday", SHA256: receipt.SHA256}
	for _, id := range []string{"once", "twice"} {
		m.Expect(seed(id, monday)).To(Succeed())
		m.Expect(m.get()).To(Equal("old"))
		m.Expect(m.get(clientv3.WithRev(seen))).Error().To(MatchError(ContainSubstring("compacted")))
		next := m.put(id)
		m.Expect(next).To(BeNumerically(">", seen+1), "no revision is given out twice")
		seen = next
	}
	m.Expect(seed("twice", monday)).To(Succeed())
	m.Expect(m.get()).To(Equal("twice"), "a seed is written once")

	m.Expect(seed("recovery", nil)).To(Succeed())
	m.Expect(m.get()).To(Equal("twice"))
	m.Expect(etcd.Revision(ctx, m.metrics)).To(BeNumerically(">", seen))

	// As if the task had been killed between its two renames.
	m.stop()
	m.Expect(os.Rename(filepath.Join(m.volume, dataDir), filepath.Join(m.volume, stagedDir))).To(Succeed())
	m.Expect(seed("recovery", nil)).To(Succeed())
	m.Expect(m.get()).To(Equal("twice"))
	m.Expect(filepath.Join(m.volume, replacedDir, "member")).To(BeADirectory())
}

func TestMakeRoom(t *testing.T) {
	const quota = 8 << 20
	m, ctx, bulk := newMember(t), t.Context(), strings.Repeat("x", 256<<10)
	m.start(fmt.Sprint("--quota-backend-bytes=", quota))
	fill := func(key func() string) {
		m.Eventually(func() error { _, err := m.Put(ctx, key(), bulk); return err }).Should(MatchError(ContainSubstring("space exceeded")))
		m.Eventually(m.MemberStatus).WithArguments(ctx).Should(HaveField("NoSpace", true))
	}
	makeRoom := func() error { return etcd.ReclaimSpace(ctx, quota, m.Peer, []*etcd.Peer{m.Peer}) }

	fill(func() string { return "key" })
	m.Eventually(makeRoom).Should(Succeed())
	m.Expect(m.MemberStatus(ctx)).To(And(HaveField("NoSpace", false), HaveField("Size", BeNumerically("<", quota/4))))

	fill(func() string { return time.Now().String() })
	// Shrinking alone may free a tenth of the real quota.
	m.Expect(etcd.ReclaimSpace(ctx, quota/2, m.Peer, []*etcd.Peer{m.Peer})).To(MatchError(ContainSubstring("raise spec.etcd.quotaMiB")))
	m.Expect(m.MemberStatus(ctx)).To(HaveField("NoSpace", true))
}
