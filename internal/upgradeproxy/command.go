package upgradeproxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
)

// ErrBroken is the reason that a client is given when the server's connection ends too soon.
var ErrBroken = errors.New("the connection to the pod's node broke")

// ReportInterruption makes an exec or attach end in a failure unless the server has sent its status, because clients
// treat a stream that just ends as a success. Call it from a ReverseProxy's ModifyResponse. It includes [ReadToEnd].
//
// When the context ends, the stream is interrupted with the context's cause as the reason.
func ReportInterruption(ctx context.Context, response *http.Response) {
	ReadToEnd(response)
	conn, ok := response.Body.(server)
	if !ok {
		return
	}
	c := &command{halfCloser: conn}
	// Versions before the fourth send no status for a success, so an interruption looks the same as a normal end.
	switch version, channels := response.Header.Get(httpstream.HeaderProtocolVersion), response.Header.Get("Sec-Websocket-Protocol"); {
	case version == remotecommand.StreamProtocolV4Name || version == remotecommand.StreamProtocolV5Name:
		s := newSPDY(conn)
		c.halfCloser, c.protocol, c.frames = s, s, newFrames(s, spdySize)
	case response.Header.Get("Sec-Websocket-Extensions") != "":
		return
	case strings.HasPrefix(channels, "v4.") || strings.HasPrefix(channels, "v5."):
		c.protocol, c.frames = &webSocket{base64: strings.Contains(channels, ".base64.")}, newFrames(conn, webSocketSize)
	default:
		return
	}
	c.release = context.AfterFunc(ctx, func() { _ = conn.Close() })
	c.status = func() []byte {
		reason := context.Cause(ctx)
		if reason == nil {
			reason = ErrBroken
		}
		return failure(reason)
	}
	response.Body = c
}

// protocol follows what a server sends.
type protocol interface {
	// observe is shown the start of each frame. It returns what the client is to get after that frame, and whether the frame
	// would end the stream for the client.
	observe(frame []byte) (after []byte, closes bool)
	// fail returns the frames that give the client a status, or nothing if it has one or cannot be given one.
	fail(status []byte) []byte
}

// command is the proxy's connection to the server of an exec or attach.
type command struct {
	halfCloser
	protocol protocol
	frames   *frames
	status   func() []byte
	release  func() bool
	// unread is what Read has yet to return of the last piece.
	unread []byte
	ended  bool
}

// Read ends with io.EOF however the server's side ends. The proxy then waits for the client to hang up, where closing
// at once could discard what the client has yet to read.
func (c *command) Read(p []byte) (int, error) {
	if !c.fill() {
		return 0, io.EOF
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// WriteTo avoids io.Copy's buffer, which would split each full frame in two. Frames that arrived together are written
// together.
func (c *command) WriteTo(w io.Writer) (written int64, err error) {
	var batch []byte
	for err == nil && c.fill() {
		out, more := c.unread, !c.ended && c.frames.ready()
		c.unread = nil
		if more || len(batch) > 0 {
			batch = append(batch, out...)
			out = batch
		}
		if !more {
			var n int
			n, err = w.Write(out)
			written, batch = written+int64(n), batch[:0]
		}
	}
	return written, err
}

// fill waits for something to pass on, and reports whether there is any.
func (c *command) fill() bool {
	if len(c.unread) > 0 || c.ended {
		return len(c.unread) > 0
	}
	piece, first, err := c.frames.next()
	if c.unread, c.ended = piece, err != nil; c.ended && c.frames.rest == 0 {
		c.unread = c.protocol.fail(c.status())
	}
	if !first {
		return len(c.unread) > 0
	}
	switch after, closes := c.protocol.observe(piece); {
	case closes:
		c.unread = slices.Concat(c.protocol.fail(c.status()), piece)
	case after != nil:
		c.unread = slices.Concat(piece, after)
	}
	return true
}

func (c *command) Close() error {
	c.release()
	return c.halfCloser.Close()
}

func failure(reason error) []byte {
	status, _ := json.Marshal(metav1.Status{ // Strings and numbers always encode.
		Status: metav1.StatusFailure, Reason: metav1.StatusReasonServiceUnavailable, Code: http.StatusServiceUnavailable,
		Message: fmt.Sprintf("the stream was cut before the command's result came, because %v; the command may still be running", reason),
	})
	return status
}
