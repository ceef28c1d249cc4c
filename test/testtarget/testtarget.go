// Package testtarget gives tests an API server that is set up as 'kubectl nested target add' would, behind a proxy that
// can drop its connections.
package testtarget

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
)

// Cluster is a target in which no program runs.
type Cluster struct {
	// Client is its admin's.
	client.Client
	Server   *apiserver.Server
	Identity types.UID
	// proxied is the server as the provider reaches it.
	proxied *rest.Config

	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

// Start runs one until the test ends. Services is the range of its cluster IPs, and plugins are further admission plugins.
func Start(t *testing.T, services string, plugins ...string) *Cluster {
	t.Helper()
	g, ctx := gomega.NewWithT(t), t.Context()
	server, err := apiserver.StartWith(apiserver.Options{Flags: map[string]string{
		"service-cluster-ip-range":  services,
		"enable-admission-plugins":  strings.Join(append(plugins, "OwnerReferencesPermissionEnforcement"), ","),
		"disable-admission-plugins": "ServiceAccount,StorageObjectInUseProtection",
	}})
	g.Expect(err).NotTo(gomega.HaveOccurred())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c := &Cluster{Server: server, proxied: rest.CopyConfig(server.Config)}
	t.Cleanup(func() {
		// A server waits a minute for its watchers.
		c.Cut(true)
		g.Expect(errors.Join(listener.Close(), server.Stop())).To(gomega.Succeed())
	})
	g.Expect(err).NotTo(gomega.HaveOccurred())
	c.proxied.Host = "https://" + listener.Addr().String()
	go c.relay(listener, strings.Trim(strings.TrimPrefix(server.Config.Host, "https://"), "/"))

	c.Client, err = client.New(server.Config, client.Options{})
	g.Expect(err).NotTo(gomega.HaveOccurred())
	for _, obj := range targetcluster.AccessObjects() {
		g.Expect(c.Create(ctx, obj)).To(gomega.Succeed())
	}
	var system corev1.Namespace
	g.Expect(c.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system)).To(gomega.Succeed())
	c.Identity = system.UID
	return c
}

// Kubeconfig returns the provider's, with a new token.
func (c *Cluster) Kubeconfig(ctx context.Context) ([]byte, error) {
	return targetcluster.NewKubeconfig(ctx, c, c.proxied)
}

// Cut ends the provider's connections and refuses new ones, or with false accepts them again.
func (c *Cluster) Cut(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		_ = conn.Close()
	}
	c.cut, c.conns = cut, nil
}

func (c *Cluster) relay(listener net.Listener, server string) {
	for {
		downstream, err := listener.Accept()
		if err != nil {
			return
		}
		c.mu.Lock()
		if upstream, err := net.Dial("tcp", server); err == nil {
			c.conns = append(c.conns, downstream)
			go pipe(downstream, upstream)
			go pipe(upstream, downstream)
		}
		if c.cut {
			_ = downstream.Close()
		}
		c.mu.Unlock()
	}
}

func pipe(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}
