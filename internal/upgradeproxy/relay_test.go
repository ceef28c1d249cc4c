package upgradeproxy_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"testing"
	"testing/iotest"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/upgradeproxy"
)

// protocols make a frame of output, and the frames with which a healthy stream ends.
var protocols = []struct {
	name, header string
	frame        func(payload []byte) []byte
	end          string
}{
	{"SPDY", "X-Stream-Protocol-Version", func(payload []byte) []byte {
		return append(binary.BigEndian.AppendUint32([]byte{0, 0, 0, 3}, uint32(len(payload))), payload...)
	}, "\x00\x00\x00\x03\x01\x00\x00\x00"},
	{"WebSocket", "Sec-Websocket-Protocol", func(payload []byte) []byte {
		return slices.Concat(binary.BigEndian.AppendUint64([]byte{0x82, 127}, uint64(len(payload)+1)), []byte{1}, payload)
	}, "\x02\x01\x03" + "\x89\x00" + "\x80\x02{}" + "\x88\x00"}, // The status comes in fragments, with a ping between.
}

// halves is a server's connection whose two directions end apart.
type halves struct {
	io.Reader
	input io.WriteCloser
}

func (h halves) Write(p []byte) (int, error) { return h.input.Write(p) }
func (h halves) CloseWrite() error           { return h.input.Close() }
func (h halves) Close() error                { return h.input.Close() }

// relayed returns the proxy's side of a connection, and what the server receives on it.
func relayed(tb testing.TB, header string, output io.Reader) (proxy io.ReadWriteCloser, input io.Reader) {
	input, toServer := io.Pipe()
	response := &http.Response{
		StatusCode: http.StatusSwitchingProtocols, Header: http.Header{header: {"v4.channel.k8s.io"}}, Body: halves{output, toServer},
	}
	upgradeproxy.ReportInterruption(context.Background(), response)
	tb.Cleanup(func() { _ = response.Body.Close() })
	return response.Body.(io.ReadWriteCloser), input
}

func TestAHealthyStreamPassesUnchanged(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for _, p := range protocols {
		var sent []byte
		for _, size := range []int{0, 1, 125, 32 << 10, 7, 40<<10 - 11, 40<<10 - 8, 40<<10 - 7, 3, 80<<10 - 8, 300 << 10, 0} {
			payload := make([]byte, size)
			_, _ = random.Read(payload)
			sent = append(sent, p.frame(payload)...)
		}
		sent = append(sent, p.end...)
		for name, split := range map[string]func(io.Reader) io.Reader{"bytes": iotest.OneByteReader, "blocks": iotest.DataErrReader, "halves": iotest.HalfReader} {
			t.Run(p.name+" in "+name, func(t *testing.T) {
				g := NewWithT(t)
				proxy, input := relayed(t, p.header, split(bytes.NewReader(sent)))
				go func() {
					_, _ = io.Copy(proxy, iotest.HalfReader(bytes.NewReader(sent)))
					_ = proxy.(interface{ CloseWrite() error }).CloseWrite()
				}()
				received, err := io.ReadAll(input)
				g.Expect(bytes.Equal(received, sent), err).To(BeTrue(), "the input")
				var output bytes.Buffer
				g.Expect(io.Copy(&output, proxy)).To(BeEquivalentTo(len(sent)))
				g.Expect(bytes.Equal(output.Bytes(), sent)).To(BeTrue(), "the output after the input has ended")
			})
		}
	}
}

// writes passes on each Write.
type writes chan []byte

func (w writes) Write(p []byte) (int, error) {
	w <- bytes.Clone(p)
	return len(p), nil
}

func TestFramesThatCameTogetherLeaveTogetherAndAtOnce(t *testing.T) {
	for _, p := range protocols {
		t.Run(p.name, func(t *testing.T) {
			frame := p.frame([]byte("a line of output\n"))
			whole := bytes.Repeat(frame, 500)
			for begun := range len(frame) {
				output, server := io.Pipe()
				proxy, _ := relayed(t, p.header, output)
				client := make(writes, 1000)
				go func() { _, _ = io.Copy(client, proxy) }()
				_, _ = server.Write(slices.Concat(whole, frame[:begun]))
				NewWithT(t).Expect(<-client).To(HaveLen(len(whole)))
				_ = server.Close()
			}
		})
	}
}

// repeated is the same bytes without end.
type repeated struct {
	block []byte
	at    int
}

func (r *repeated) Read(p []byte) (int, error) {
	n := copy(p, r.block[r.at:])
	r.at = (r.at + n) % len(r.block)
	return n, nil
}

// BenchmarkOutput relays to a TCP connection on loopback, so that each write has its real cost.
func BenchmarkOutput(b *testing.B) {
	for _, p := range protocols {
		for _, size := range []int{100, 4 << 10, 32 << 10} {
			b.Run(fmt.Sprint(p.name, "/", size), func(b *testing.B) {
				g := NewWithT(b)
				listener, err := net.Listen("tcp", "127.0.0.1:0")
				g.Expect(err).NotTo(HaveOccurred())
				client, err := net.Dial("tcp", listener.Addr().String())
				g.Expect(err).NotTo(HaveOccurred())
				toClient, err := listener.Accept()
				g.Expect(err).NotTo(HaveOccurred())
				defer func() { _, _, _ = listener.Close(), client.Close(), toClient.Close() }()
				go func() {
					_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{client}, make([]byte, 256<<10))
				}()

				block := bytes.Repeat(p.frame(make([]byte, size)), 1<<20/size)
				proxy, _ := relayed(b, p.header, io.LimitReader(&repeated{block: block}, int64(b.N*len(block))))
				b.SetBytes(int64(len(block)))
				b.ResetTimer()
				g.Expect(io.Copy(toClient, proxy)).To(BeNumerically(">=", b.N*len(block)))
			})
		}
	}
}
