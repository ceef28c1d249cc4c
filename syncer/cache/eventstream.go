package cache

import (
	"bufio"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	restwatch "k8s.io/client-go/rest/watch"
)

// eventStream decodes the body of a watch in its caller's goroutine.
type eventStream struct {
	began  time.Time
	body   io.Closer
	unread *bufio.Reader
	codecs runtime.ClientNegotiator

	// These are set by the first event.
	mediaType string
	decoder   *restwatch.Decoder
}

func newEventStream(body io.ReadCloser, codecs runtime.ClientNegotiator, began time.Time) *eventStream {
	// The buffer only serves to look ahead. Longer reads go past it.
	return &eventStream{began: began, body: body, unread: bufio.NewReaderSize(body, 1), codecs: codecs}
}

// wait blocks until an event begins to arrive. It does so on a far smaller stack than next would.
func (s *eventStream) wait() error {
	// A decoder of JSON reads ahead, and may already hold the event.
	if s.mediaType == runtime.ContentTypeJSON {
		return nil
	}
	_, err := s.unread.Peek(1)
	return err
}

func (s *eventStream) next() (watch.EventType, runtime.Object, error) {
	if s.decoder == nil {
		if err := s.chooseDecoder(); err != nil {
			return "", nil, err
		}
	}
	return s.decoder.Decode()
}

// chooseDecoder goes by the content, because client-go returns a stream without its headers. A frame of protobuf begins
// with four bytes of length, and none is so long that it needs the first.
func (s *eventStream) chooseDecoder() error {
	first, err := s.unread.Peek(1)
	if err != nil {
		return err
	}
	s.mediaType = runtime.ContentTypeJSON
	if first[0] == 0 {
		s.mediaType = runtime.ContentTypeProtobuf
	}
	objects, events, framer, err := s.codecs.StreamDecoder(s.mediaType, nil)
	if err == nil {
		s.decoder = restwatch.NewDecoder(streaming.NewDecoder(framer.NewFrameReader(io.NopCloser(s.unread)), events), objects)
	}
	return err
}

func (s *eventStream) close() { _ = s.body.Close() }
