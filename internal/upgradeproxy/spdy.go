package upgradeproxy

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	framing "github.com/moby/spdystream/spdy"
	corev1 "k8s.io/api/core/v1"
)

const (
	spdyHeader = 8
	// maxOpening bounds how much of a client's requests for streams is decoded in search of the error stream.
	maxOpening = 4 << 10
	// quietFor is how long a server must have had nothing to send before it is given a ping.
	quietFor = time.Second
)

// spdy is a connection to a server that sends a command's status, as JSON, on a stream of the type "error".
type spdy struct {
	server halfCloser
	// input takes what the client sends to relayInput.
	input *io.PipeWriter
	// writing is held from a frame's first byte to its last.
	writing sync.Mutex
	closed  context.Context
	close   func()

	errorStream atomic.Uint32
	// readSince is when the pending Read began, or nil if there is none.
	readSince atomic.Pointer[time.Time]
	pingHeld  atomic.Bool
	// open is true once the client has its error stream, and statusSent once it has been sent a status.
	open, statusSent bool
}

func newSPDY(server halfCloser) *spdy {
	fromClient, input := io.Pipe()
	s := &spdy{server: server, input: input}
	s.closed, s.close = context.WithCancel(context.Background())
	go s.relayInput(newFrames(fromClient, spdySize))
	return s
}

func spdySize(r *bufio.Reader) (int64, error) {
	header, err := r.Peek(spdyHeader)
	if err != nil {
		return 0, err
	}
	return spdyHeader + int64(binary.BigEndian.Uint32(header[4:])&framing.MaxDataLength), nil
}

// spdyFrame returns a control frame's type and the first word of its body, which is an id. For a data frame it returns
// zero and the stream.
func spdyFrame(frame []byte) (kind framing.ControlFrameType, id uint32) {
	if frame[0]&0x80 == 0 {
		return 0, binary.BigEndian.Uint32(frame)
	}
	if len(frame) >= spdyHeader+4 {
		id = binary.BigEndian.Uint32(frame[spdyHeader:])
	}
	return framing.ControlFrameType(binary.BigEndian.Uint16(frame[2:])), id
}

func (s *spdy) observe(frame []byte) (after []byte, closes bool) {
	kind, id := spdyFrame(frame)
	switch {
	case kind == framing.TypeGoAway:
		return nil, true
	case id == 0 || id != s.errorStream.Load():
	case kind == framing.TypeSynReply && !s.open && len(frame) < maxWhole:
		// A client takes an empty error stream for a success, and one that does not parse for a failure. JSON may begin
		// with a space. So the client fails unless a status follows, even if this process is killed.
		s.open = true
		return s.onErrorStream([]byte(" ")), false
	case kind == 0:
		s.statusSent = s.statusSent || len(bytes.TrimSpace(frame[spdyHeader:])) > 0
		return nil, frame[4]&byte(framing.DataFlagFin) != 0
	case kind == framing.TypeRstStream:
		return nil, true
	}
	return nil, false
}

func (s *spdy) fail(status []byte) []byte {
	if s.statusSent || !s.open {
		return nil
	}
	s.statusSent = true
	return s.onErrorStream(status)
}

func (s *spdy) onErrorStream(data []byte) []byte {
	header := binary.BigEndian.AppendUint32(nil, s.errorStream.Load())
	return append(binary.BigEndian.AppendUint32(header, uint32(len(data))), data...)
}

func (s *spdy) Read(p []byte) (int, error) {
	s.readSince.Store(new(time.Now()))
	defer s.readSince.Store(nil)
	return s.server.Read(p)
}

func (s *spdy) Write(p []byte) (int, error) { return s.input.Write(p) }

func (s *spdy) CloseWrite() error { return s.input.Close() }

func (s *spdy) Close() error {
	s.close()
	return errors.Join(s.input.Close(), s.server.Close())
}

// relayInput passes on the client's frames until there are no more.
func (s *spdy) relayInput(from *frames) {
	var opening opening
	for {
		piece, _, err := from.next()
		if err != nil {
			break
		}
		kind, id := spdyFrame(piece)
		if kind == framing.TypeSynStream && s.errorStream.Load() == 0 && opening.asksForErrorStream(piece) {
			s.errorStream.Store(id)
		}
		// A client's own pings are odd. It waits for each answer before it sends the next.
		if kind == framing.TypePing && id%2 == 1 && from.rest == 0 && s.pingHeld.CompareAndSwap(false, true) {
			go s.pingWhenQuiet(bytes.Clone(piece))
			continue
		}
		s.writing.Lock()
		for s.send(piece); from.rest > 0 && err == nil; s.send(piece) {
			piece, _, err = from.next()
		}
		s.writing.Unlock()
	}
	if s.server.CloseWrite() != nil {
		_ = s.server.Close()
	}
}

// send ignores errors. Read reports a failed connection, after it has returned all the data that arrived.
func (s *spdy) send(piece []byte) { _, _ = s.server.Write(piece) }

// pingWhenQuiet delays a ping while output is flowing. The runtime, the kubelet and the API server each close their
// socket after their last write, and a ping that arrives after that makes TCP discard the unsent data.
func (s *spdy) pingWhenQuiet(ping []byte) {
	poll := time.NewTicker(quietFor / 4)
	defer poll.Stop()
	for since := s.readSince.Load(); since == nil || time.Since(*since) < quietFor; since = s.readSince.Load() {
		select {
		case <-poll.C:
		case <-s.closed.Done():
			return
		}
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	s.pingHeld.Store(false)
	s.send(ping)
}

// opening decodes a client's requests for streams, whose headers are compressed as one sequence.
type opening struct {
	frames  bytes.Buffer
	framer  *framing.Framer
	decoded int
}

func (o *opening) asksForErrorStream(frame []byte) bool {
	if o.decoded += len(frame); o.decoded > maxOpening {
		return false
	}
	if o.framer == nil {
		framer, err := framing.NewFramer(io.Discard, &o.frames)
		if err != nil {
			return false
		}
		o.framer = framer
	}
	o.frames.Write(frame)
	decoded, err := o.framer.ReadFrame()
	request, ok := decoded.(*framing.SynStreamFrame)
	if err != nil || !ok {
		o.decoded = maxOpening
		return false
	}
	return request.Headers.Get(corev1.StreamType) == corev1.StreamTypeError
}
