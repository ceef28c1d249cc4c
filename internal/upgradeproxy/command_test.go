package upgradeproxy_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/spdystream/spdy"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/upgradeproxy"
)

type pipeEnd struct{ net.Conn }

func (pipeEnd) CloseWrite() error { return nil }

// guarded returns the two ends of a connection with a response's header, and the proxy between them.
func guarded(t *testing.T, header, value string) (client io.ReadWriteCloser, server net.Conn) {
	near, server := net.Pipe()
	response := &http.Response{StatusCode: http.StatusSwitchingProtocols, Header: http.Header{header: {value}}, Body: pipeEnd{near}}
	upgradeproxy.ReportInterruption(context.Background(), response)
	t.Cleanup(func() { _ = errors.Join(response.Body.Close(), server.Close()) })
	return response.Body.(io.ReadWriteCloser), server
}

func encode(g Gomega, frames ...spdy.Frame) []byte {
	var buffer bytes.Buffer
	framer, err := spdy.NewFramer(&buffer, nil)
	g.Expect(err).NotTo(HaveOccurred())
	for _, frame := range frames {
		g.Expect(framer.WriteFrame(frame)).To(Succeed())
	}
	return buffer.Bytes()
}

func TestSPDYCutAtAnyByteIsNoSuccess(t *testing.T) {
	g := NewWithT(t)
	asked := encode(g,
		&spdy.SynStreamFrame{StreamId: 1, Headers: http.Header{"streamtype": {"stdout"}}},
		&spdy.SynStreamFrame{StreamId: 3, Headers: http.Header{"streamtype": {"error"}}})
	granted := encode(g, &spdy.SynReplyFrame{StreamId: 1}, &spdy.SynReplyFrame{StreamId: 3})
	// The space is that of another such proxy, nearer to the pod.
	rest := encode(g, &spdy.DataFrame{StreamId: 3, Data: []byte(" ")}, &spdy.DataFrame{StreamId: 1, Data: []byte("output")},
		&spdy.DataFrame{StreamId: 3, Data: []byte(`{"status": "Success"}`)})
	for length := range len(rest) + 1 {
		client, server := guarded(t, "X-Stream-Protocol-Version", "v4.channel.k8s.io")
		go func() {
			_, _ = io.CopyN(io.Discard, server, int64(len(asked)))
			_, _ = server.Write(append(bytes.Clone(granted), rest[:length]...))
			_ = server.Close()
		}()
		g.Expect(client.Write(asked)).To(Equal(len(asked)))
		framer, err := spdy.NewFramer(io.Discard, client)
		g.Expect(err).NotTo(HaveOccurred())
		received := map[spdy.StreamId]string{}
		for err == nil {
			var frame spdy.Frame
			frame, err = framer.ReadFrame()
			if data, ok := frame.(*spdy.DataFrame); ok && err == nil {
				received[data.StreamId] += string(data.Data)
			}
		}
		g.Expect(err).To(MatchError(io.EOF))
		g.Expect(received[1]).To(BeElementOf("", "output"))
		var status metav1.Status
		g.Expect(json.Unmarshal([]byte(received[3]), &status)).To(Succeed())
		g.Expect(status.Status == metav1.StatusSuccess).To(Equal(length == len(rest)), "after %d bytes: %v", length, status)
	}
}

func TestAWebSocketIsGivenAStatusOnlyWhereOneIsMissingAndFits(t *testing.T) {
	large := "\x82\x7f\x00\x00\x00\x00\x00\x01\x00\x00\x01" + string(make([]byte, 1<<16-1))
	for name, c := range map[string]struct {
		protocol, sent string
		want           OmegaMatcher
	}{
		"a status came":           {"v4.channel.k8s.io", "\x82\x03\x03{}", Equal("\x82\x03\x03{}")},
		"only an empty message":   {"v4.channel.k8s.io", "\x82\x01\x03", ContainSubstring("was cut")},
		"closed without a status": {"v5.channel.k8s.io", "\x88\x00", MatchRegexp("(?s)was cut.*\x00$")},
		"after a large frame":     {"v4.channel.k8s.io", large, And(HavePrefix(large), ContainSubstring("was cut"))},
		"within a large frame":    {"v4.channel.k8s.io", large[:50000], Not(ContainSubstring("was cut"))},
		"within a message":        {"v4.channel.k8s.io", "\x02\x02\x01a", Equal("\x02\x02\x01a")},
		"in base64":               {"v4.base64.channel.k8s.io", "", ContainSubstring("3eyJ")},
		"a version with none":     {"channel.k8s.io", "\x82\x02\x01a", Equal("\x82\x02\x01a")},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := guarded(t, "Sec-Websocket-Protocol", c.protocol)
			go func() {
				_, _ = io.WriteString(server, c.sent)
				_ = server.Close()
			}()
			received, err := io.ReadAll(client)
			g := NewWithT(t)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(string(received)).To(c.want)
		})
	}
}

func TestAPingWaitsUntilTheServerIsQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		client, server := guarded(t, "X-Stream-Protocol-Version", "v4.channel.k8s.io")
		ping, input := encode(g, &spdy.PingFrame{Id: 1}), encode(g, &spdy.DataFrame{StreamId: 3, Data: []byte("typed")})
		arrived := make(chan []byte, 2)
		go func() {
			for _, size := range []int{len(input), len(ping)} {
				frame := make([]byte, size)
				_, _ = io.ReadFull(server, frame)
				arrived <- frame
			}
		}()
		g.Expect(client.Write(append(ping, input...))).Error().NotTo(HaveOccurred())
		g.Expect(<-arrived).To(Equal(input))

		// A client that does not read may have output waiting for it.
		time.Sleep(time.Minute)
		go func() { _, _ = io.Copy(io.Discard, client) }()
		for range 100 {
			g.Expect(server.Write(input)).To(Equal(len(input)))
			time.Sleep(100 * time.Millisecond)
		}
		g.Expect(arrived).To(BeEmpty())
		g.Expect(<-arrived).To(Equal(ping))
	})
}
