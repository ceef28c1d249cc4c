package upgradeproxy_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/upgradeproxy"
)

// slow is the proxy's connection to a server, whose output it does not get to until a write has failed.
type slow struct {
	io.ReadWriteCloser
	failed chan struct{}
}

func (s slow) Read(p []byte) (int, error) {
	<-s.failed
	// A proxy that gives up does so at once.
	time.Sleep(50 * time.Millisecond)
	return s.ReadWriteCloser.Read(p)
}

func (s slow) Write(p []byte) (int, error) {
	n, err := s.ReadWriteCloser.Write(p)
	if err != nil {
		select {
		case <-s.failed:
		default:
			close(s.failed)
		}
	}
	return n, err
}

func (slow) CloseWrite() error { return nil }

func TestAClientThatPingsGetsAllOfAServerThatHasHungUp(t *testing.T) {
	g, output, gone := NewWithT(t), strings.Repeat("line\n", 2000), make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		defer close(gone)
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: raw\r\n\r\n"+output)
			_ = conn.Close()
		}
	}))
	defer server.Close()
	target, err := url.Parse(server.URL)
	g.Expect(err).NotTo(HaveOccurred())
	failed := make(chan struct{})
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Transport: server.Client().Transport,
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ModifyResponse: func(response *http.Response) error {
			bare := response.Body
			upgradeproxy.ReadToEnd(response)
			if response.Body == bare {
				t.Error("net/http's own connection was passed over")
			}
			if conn, ok := bare.(io.ReadWriteCloser); ok {
				response.Body = slow{conn, failed}
			}
			upgradeproxy.ReadToEnd(response)
			return nil
		},
	})
	defer proxy.Close()

	conn, err := net.Dial("tcp", proxy.Listener.Addr().String())
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = conn.Close() }()
	g.Expect(conn.SetDeadline(time.Now().Add(time.Minute))).To(Succeed())
	g.Expect(io.WriteString(conn, "GET / HTTP/1.1\r\nHost: proxy\r\nConnection: Upgrade\r\nUpgrade: raw\r\n\r\n")).Error().NotTo(HaveOccurred())
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, nil)
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = response.Body.Close() }()
	g.Expect(response.StatusCode).To(Equal(http.StatusSwitchingProtocols))
	<-gone
	g.Eventually(func() chan struct{} {
		_, _ = io.WriteString(conn, "ping")
		return failed
	}, time.Minute).Should(BeClosed())
	g.Expect(io.ReadAll(reader)).To(HaveLen(len(output)))
}
