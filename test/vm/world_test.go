//go:build e2e && linux

package vm

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/userdata"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/certs"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/checkout"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/debian"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/images"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/registry"
)

const proof = "signed by the cloud"

var reclaimTime = time.Date(2100, 1, 2, 3, 4, 5, 0, time.UTC)

// world is all that the guest can reach.
type world struct {
	*node
	// cue lets the guest's own script go on.
	cue atomic.Bool
}

// start boots a cell for the pod. The bundle and the pause image come through a proxy, and other images from a mirror
// with a private CA.
func start(t *testing.T, pod *corev1.Pod, cloudInit string) *world {
	g := NewWithT(t)
	root, err := checkout.Root()
	g.Expect(err).NotTo(HaveOccurred())
	cache, err := parts.Open(root, os.Stderr)
	g.Expect(err).NotTo(HaveOccurred())
	ca, err := certs.NewAuthority("test")
	g.Expect(err).NotTo(HaveOccurred())
	registryHost, _, _ := strings.Cut(registryAddress, ":")
	pair, err := ca.Issue(certs.Subject{Name: "test", Hosts: []string{link.ServerName, registryHost}})
	g.Expect(err).NotTo(HaveOccurred())
	own, err := tls.X509KeyPair(pair.Cert, pair.Key)
	g.Expect(err).NotTo(HaveOccurred())

	bundle := filepath.Join(root, "dist", "nested-cell-linux-amd64.tar.gz")
	sum, err := os.ReadFile(bundle + ".sha256")
	g.Expect(err).NotTo(HaveOccurred(), "run: make bundle")
	data, err := userdata.Render(userdata.Agent{
		Cloud: "aws", Cell: "cell", NodeAddress: nodeAddress, NodeCA: string(ca.Cert),
		Proxy: infrav1.CellProxy{URL: "http://" + webHost, Except: []string{registryHost}},
	}, infrav1.CellImage{BundleURL: "http://far.test/bundle?a=[1]&b='", BundleSHA256: strings.Fields(string(sum))[0]}, cloudInit)
	g.Expect(err).NotTo(HaveOccurred())

	w := &world{node: &node{t: t, state: nodeState{Pod: pod}, welcome: link.Welcome{
		NodeName: pod.Spec.NodeName, Type: "t3.micro", Zone: "test-1a", PauseImage: images.Pause,
		Instance: infrav1.CellInstance{ID: "i-1", Region: "test-1", HostIP: hostIP, PodIP: podIP},
		Registries: []infrav1.CellRegistry{
			{Host: "registry.k8s.io", Mirrors: []string{"http://far.test"}},
			{Host: "_default", Mirrors: []string{"https://" + registryHost}, CA: string(ca.Cert)},
		},
	}}}
	store := stock(t, cache)
	web := http.NewServeMux()
	web.Handle(webHost+"/seed/meta-data", text("instance-id: i-1\nlocal-hostname: guest\n"))
	web.Handle(webHost+"/seed/user-data", text(string(data)))
	web.Handle(webHost+"/seed/vendor-data", text(""))
	web.HandleFunc(webHost+"/cue", func(out http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(out, w.cue.Load()) })
	web.HandleFunc("far.test/bundle", func(out http.ResponseWriter, r *http.Request) { http.ServeFile(out, r, bundle) })
	web.Handle("far.test/v2/", store)

	reach := map[string]net.Listener{}
	listen := func(address string) net.Listener {
		reach[address], err = net.Listen("tcp", "127.0.0.1:0")
		g.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(func() { _ = reach[address].Close() })
		return reach[address]
	}
	go serve(listen(webHost+":80"), web)
	go serve(listen(metadataHost+":80"), metadata())
	go serve(tls.NewListener(listen(registryAddress), &tls.Config{Certificates: []tls.Certificate{own}}), store)
	go w.serve(listen(nodeAddress), own)

	console := filepath.Join(root, "_artifacts", "vm-console.log")
	g.Expect(os.MkdirAll(filepath.Dir(console), 0o755)).To(Succeed())
	t.Log("The guest's console is in", console)
	boot(t, buildGuest(t, cache), console, reach)
	return w
}

func stock(t *testing.T, cache parts.Cache) registry.Store {
	g, store := NewWithT(t), registry.Store(t.TempDir())
	g.Expect(debian.Ensure(t.Context(), os.Stderr, images.Packages()...)).To(Succeed())
	all, err := images.Base(t.Context(), cache)
	g.Expect(err).NotTo(HaveOccurred())
	for _, image := range all {
		if name := image.Tag.String(); name == images.Pause || name == images.Busybox {
			g.Expect(store.Put(image)).To(Succeed())
		}
	}
	return store
}

func metadata() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /latest/api/token", func(w http.ResponseWriter, r *http.Request) {
		const lifetime = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds"
		w.Header().Set(lifetime, r.Header.Get(lifetime))
		_, _ = w.Write([]byte("token"))
	})
	mux.Handle("/latest/dynamic/instance-identity/rsa2048", text(proof))
	mux.Handle("/latest/meta-data/spot/instance-action", text(fmt.Sprintf(`{"time": %q}`, reclaimTime.Format(time.RFC3339))))
	return mux
}

func text(content string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(content)) }
}

func serve(listener net.Listener, handler http.Handler) {
	_ = (&http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}).Serve(listener)
}
