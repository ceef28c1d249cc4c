package vnagent_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/streams"
)

func eachProtocol(t *testing.T, test func(*testing.T, *WithT, streams.Protocol)) {
	for _, p := range streams.Protocols {
		t.Run(string(p), func(t *testing.T) { test(t, NewWithT(t), p) })
	}
}

func agentPath(g Gomega, path string) *url.URL {
	u, err := url.Parse(agentURL + path)
	g.Expect(err).NotTo(HaveOccurred())
	return u
}

func TestExecCarriesEveryStreamAndTheExitCode(t *testing.T) {
	input := strings.Repeat("\x00binary\xff", 50000)
	eachProtocol(t, func(t *testing.T, g *WithT, p streams.Protocol) {
		for _, path := range []string{"/exec/shop/web/app", "/exec/shop/web/alpha-web-uid/app"} {
			var out, errOut bytes.Buffer
			err := p.Run(t.Context(), alpha.config(g), agentPath(g, path+"?input=1&output=1&error=1&command=echo&command=a+%26b%3Dc&command="),
				remotecommand.StreamOptions{Stdin: strings.NewReader(input), Stdout: &out, Stderr: &errOut})
			exit, ok := errors.AsType[exec.CodeExitError](err)
			g.Expect(ok).To(BeTrue(), "%v", err)
			g.Expect(exit.Code).To(Equal(7))
			g.Expect(out.String() == input).To(BeTrue(), "the output differs, and has %d bytes", out.Len())
			g.Expect(errOut.String()).To(Equal(alpha.Namespace("shop") + `/web/app ["echo" "a &b=c" ""]`))
		}
	})
}

func TestAttach(t *testing.T) {
	eachProtocol(t, func(t *testing.T, g *WithT, p streams.Protocol) {
		var out bytes.Buffer
		target := agentPath(g, "/attach/shop/web/app?output=1&tty=1")
		g.Expect(p.Run(t.Context(), alpha.config(g), target, remotecommand.StreamOptions{Stdout: &out, Tty: true})).To(Succeed())
		g.Expect(out.String()).To(Equal(alpha.Namespace("shop") + "/web/app stdin=false tty=true"))
	})
}

func TestARefusedUpgradeIsInTenantNames(t *testing.T) {
	g := NewWithT(t)
	header := http.Header{"Connection": {"Upgrade"}, "Upgrade": {"SPDY/3.1"}}
	got := alpha.send(g, http.MethodPost, "/exec/shop/web/broken?output=1&command=true", header)
	g.Expect(got).To(Equal(answer{Code: http.StatusBadRequest, Body: "no container is running in shop/web"}))

	got = alpha.send(g, http.MethodGet, "/portForward/shop/web?port=80,http", header)
	g.Expect(got).To(Equal(answer{Code: http.StatusBadRequest, Body: `parameter port: "http" is not a port`}))
}

func TestPortForward(t *testing.T) {
	eachProtocol(t, func(t *testing.T, g *WithT, p streams.Protocol) {
		target := agentPath(g, "/portForward/shop/web/alpha-web-uid")
		g.Expect(p.Exchange(t.Context(), alpha.config(g), target, 8080, "ping")).To(Equal(alpha.Namespace("shop") + "/web:8080 got ping"))
	})
}

func dialChannels(g Gomega, path string, header http.Header, protocols ...string) *websocket.Conn {
	config, err := rest.TLSConfigFor(alpha.config(g))
	g.Expect(err).NotTo(HaveOccurred())
	dialer := websocket.Dialer{TLSClientConfig: config, Subprotocols: append(protocols, "v4.channel.k8s.io")}
	conn, response, err := dialer.Dial("wss"+strings.TrimPrefix(agentURL, "https")+path, header)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(response.Body.Close()).To(Succeed())
	return conn
}

func TestPortForwardOverWebSocketChannels(t *testing.T) {
	g := NewWithT(t)
	conn := dialChannels(g, "/portForward/shop/web?port=80,81&port=82", nil)
	defer func() { _ = conn.Close() }()
	next := func() []byte {
		_, message, err := conn.ReadMessage()
		g.Expect(err).NotTo(HaveOccurred())
		return message
	}
	// Each port has a data and an error channel, and each channel begins with its port.
	for channel := range byte(6) {
		g.Expect(next()).To(Equal(binary.LittleEndian.AppendUint16([]byte{channel}, 80+uint16(channel/2))))
	}
	g.Expect(conn.WriteMessage(websocket.BinaryMessage, []byte("\x04ping"))).To(Succeed())
	g.Expect(next()).To(BeEquivalentTo("\x04" + alpha.Namespace("shop") + "/web:82 got ping"))
}

func TestTheCallersHeadersStayBehind(t *testing.T) {
	g := NewWithT(t)
	header := http.Header{}
	for _, name := range []string{"Authorization", "Impersonate-User", "Impersonate-Group", "X-Remote-User", "Cookie", "X-Forwarded-For", "Audit-Id"} {
		header.Set(name, "from-the-caller")
	}
	g.Expect(alpha.send(g, http.MethodGet, "/containerLogs/shop/db/app", header).Code).To(Equal(http.StatusOK))
	g.Expect(dialChannels(g, "/portForward/shop/db?port=80", header, "base64url.bearer.authorization.k8s.io.from-the-caller").Close()).To(Succeed())

	for _, subresource := range []string{"log", "portforward"} {
		arrived, _ := sent.Load("/api/v1/namespaces/" + alpha.Namespace("shop") + "/pods/db/" + subresource)
		g.Expect(arrived).To(HaveKeyWithValue("Impersonate-User", ConsistOf(agentUser)))
		g.Expect(arrived).NotTo(ContainElement(ContainElement(ContainSubstring("from-the-caller"))))
	}
}
