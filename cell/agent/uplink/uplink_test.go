package uplink

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/userdata"
)

// setUp returns the node's certificate, in PEM and with its key, and a listener.
func setUp(t *testing.T) (string, tls.Certificate, net.Listener) {
	g := NewWithT(t)
	certificate, key, err := cert.GenerateSelfSignedCertKey(link.ServerName, nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	pair, err := tls.X509KeyPair(certificate, key)
	g.Expect(err).NotTo(HaveOccurred())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = listener.Close() })
	return string(certificate), pair, listener
}

func TestReportsOutlastRefusalsAndLostLinks(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	certificate, pair, listener := setUp(t)
	var failing atomic.Bool
	reports := make(chan link.Report, 10)
	go playNode(ctx, listener, pair, func(w http.ResponseWriter, r *http.Request) {
		var report link.Report
		if failing.Load() || json.NewDecoder(r.Body).Decode(&report) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		reports <- report
	})
	tries := 0
	u, err := New(userdata.Agent{NodeAddress: listener.Addr().String(), NodeCA: certificate}, pair, func(context.Context) ([]byte, error) {
		tries++
		if tries < 3 {
			return nil, errors.New("not yet")
		}
		return []byte("proof"), nil
	})
	g.Expect(err).NotTo(HaveOccurred())
	go u.Run(ctx, func(link.Welcome) (http.Handler, error) { return http.NotFoundHandler(), nil })

	reporter, notice := Reporter{Node: u}, time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	g.Expect(reporter.Report(ctx, time.Time{}, 2)).To(Succeed())
	g.Expect(reports).To(Receive(Equal(link.Report{Denied: 2})))

	failing.Store(true)
	g.Expect(reporter.Report(ctx, notice, 3)).NotTo(Succeed())
	failing.Store(false)
	u.Reset()
	for range 2 {
		g.Expect(reporter.Report(ctx, notice, 5)).To(Succeed())
	}
	g.Expect(reports).To(Receive(Equal(link.Report{ReclaimTime: notice, Denied: 3})))
	g.Expect(reports).NotTo(Receive())
}

func playNode(ctx context.Context, listener net.Listener, own tls.Certificate, handler http.HandlerFunc) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		l, err := link.ServerHandshake(ctx, conn, own, func(_ context.Context, hello link.Hello, _ *x509.Certificate) (link.Welcome, error) {
			if hello.Proof == nil {
				return link.Welcome{}, errors.New("no proof")
			}
			return link.Welcome{}, nil
		})
		if err == nil {
			go l.Serve(handler)
		}
	}
}

func TestSilentCallersGiveWayAndKeepTheNodeNeitherOutNorOff(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	certificate, pair, listener := setUp(t)
	u, err := New(userdata.Agent{NodeCA: certificate}, pair, func(context.Context) ([]byte, error) { return []byte("proof"), nil })
	g.Expect(err).NotTo(HaveOccurred())
	go u.Listen(ctx, listener, func(link.Welcome) (http.Handler, error) { return http.NotFoundHandler(), nil })
	// crowd calls once more than there is room for, and returns the second caller once the first has been put out.
	crowd := func() net.Conn {
		handshakes := make([]net.Conn, maxHandshakes+1)
		for n := range handshakes {
			handshakes[n], err = net.Dial("tcp", listener.Addr().String())
			g.Expect(err).NotTo(HaveOccurred())
			t.Cleanup(func() { _ = handshakes[n].Close() })
		}
		_, _ = io.Copy(io.Discard, handshakes[0])
		return handshakes[1]
	}
	node, err := link.ServerHandshake(ctx, crowd(), pair, func(context.Context, link.Hello, *x509.Certificate) (link.Welcome, error) { return link.Welcome{}, nil })
	g.Expect(err).NotTo(HaveOccurred())
	defer node.Close()
	answers := func() error {
		response, err := (&http.Client{Transport: node.Transport}).Get(link.URL)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	g.Expect(answers()).To(Succeed())
	crowd()
	g.Expect(answers()).To(Succeed())
}

func TestTheNodesOwnServiceIsKnownByItsAddress(t *testing.T) {
	g := NewWithT(t)
	captures := (&Uplink{cell: userdata.Agent{NodeAddress: "10.0.0.1:8443"}}).LeadsToCellNode(t.Context())
	service := &corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: "10.0.0.2"}}
	g.Expect(captures(service)).To(BeFalse())
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "10.0.0.1"}}
	g.Expect(captures(service)).To(BeTrue())
	g.Expect(captures(&corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: "10.0.0.1"}})).To(BeTrue())
}
