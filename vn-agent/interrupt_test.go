package vnagent_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/streams"
)

var waitingCommands = map[string]string{
	"exec": "/exec/shop/web/app?input=1&output=1&command=wait", "attach": "/attach/shop/web/app?input=1&output=1",
}

// cuts are the ways in which a stream ends too soon, with what its client is told.
var cuts = map[string]struct {
	cut  func(r *replica, stop func())
	says string
}{
	"the agent stops":     {func(_ *replica, stop func()) { stop() }, "the vn-agent that carried it was stopped"},
	"its upstream breaks": {func(r *replica, _ func()) { r.upstream.drop() }, "the connection to the pod's node broke"},
	"the agent is killed": {func(r *replica, _ func()) { r.callers.drop() }, ""},
}

// begin returns when a command that waits has written its first line.
func begin(t *testing.T, p streams.Protocol, r *replica, path string) (output *gbytes.Buffer, ended chan error) {
	g := NewWithT(t)
	target, err := url.Parse(r.url + path)
	g.Expect(err).NotTo(HaveOccurred())
	stdin, input := io.Pipe()
	t.Cleanup(func() { _ = input.Close() })
	output, ended = gbytes.NewBuffer(), make(chan error, 1)
	config := alpha.config(g)
	go func() {
		ended <- p.Run(t.Context(), config, target, remotecommand.StreamOptions{Stdin: stdin, Stdout: output})
	}()
	g.Eventually(output).Should(gbytes.Say("begun\n"))
	return output, ended
}

func TestAnAgentThatStopsLetsACommandEnd(t *testing.T) {
	eachProtocol(t, func(t *testing.T, g *WithT, p streams.Protocol) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		r := startAgent(ctx, g, time.Hour)
		output, ended := begin(t, p, r, waitingCommands["exec"])
		stop()
		g.Eventually(func() error {
			conn, err := net.Dial("tcp", strings.TrimPrefix(r.url, "https://"))
			if err == nil {
				_ = conn.Close()
			}
			return err
		}).ShouldNot(Succeed())
		g.Consistently(r.stopped, time.Second).ShouldNot(BeClosed())

		kubelet.exit <- struct{}{}
		g.Eventually(ended).Should(Receive(MatchError("command terminated with exit code 7")))
		g.Expect(output).To(gbytes.Say("ended\n"))
		g.Eventually(r.stopped).Should(BeClosed())
	})
}

func TestACommandThatIsCutFails(t *testing.T) {
	for how, c := range cuts {
		for verb, path := range waitingCommands {
			t.Run(how+"/"+verb, func(t *testing.T) {
				eachProtocol(t, func(t *testing.T, g *WithT, p streams.Protocol) {
					ctx, stop := context.WithCancel(t.Context())
					defer stop()
					r := startAgent(ctx, g, 0)
					_, ended := begin(t, p, r, path)
					c.cut(r, stop)
					g.Eventually(ended).Should(Receive(MatchError(ContainSubstring(c.says))))
				})
			})
		}
	}
}

func TestALogThatIsCutSaysSo(t *testing.T) {
	for _, how := range []string{"the agent stops", "its upstream breaks"} {
		t.Run(how, func(t *testing.T) {
			g := NewWithT(t)
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			r := startAgent(ctx, g, 0)
			reader, err := rest.HTTPClientFor(alpha.config(g))
			g.Expect(err).NotTo(HaveOccurred())
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, r.url+"/containerLogs/shop/db/app?follow=true", nil)
			g.Expect(err).NotTo(HaveOccurred())
			response, err := reader.Do(request)
			g.Expect(err).NotTo(HaveOccurred())
			defer func() { _ = response.Body.Close() }()
			log, ended := gbytes.NewBuffer(), make(chan error, 1)
			go func() {
				_, err := io.Copy(log, response.Body)
				ended <- err
			}()
			g.Eventually(log).Should(gbytes.Say("half a line"))

			cuts[how].cut(r, stop)
			g.Eventually(ended).Should(Receive(MatchError(io.ErrUnexpectedEOF)))
			g.Expect(log).To(gbytes.Say("^\nerror: the log was cut here, because %s\n$", cuts[how].says))
		})
	}
}
