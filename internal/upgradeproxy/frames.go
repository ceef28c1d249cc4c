package upgradeproxy

import (
	"bufio"
	"io"
)

// maxWhole is the size of the largest frame that is passed on only when all of it has come. Kubernetes' own hold 32 KiB.
const maxWhole = 40 << 10

// maxHeader is the most that either protocol needs to tell the size of a server's frame.
const maxHeader = 10

// frames splits a connection's bytes into the frames of a protocol.
type frames struct {
	from *bufio.Reader
	// size returns that of the next frame, header included, and consumes nothing.
	size func(*bufio.Reader) (int64, error)
	// rest is how much of a large frame has yet to be returned.
	rest int64
}

func newFrames(from io.Reader, size func(*bufio.Reader) (int64, error)) *frames {
	return &frames{from: bufio.NewReaderSize(from, maxWhole), size: size}
}

// ready reports whether next would return a whole frame without waiting.
func (f *frames) ready() bool {
	if f.rest > 0 || f.from.Buffered() < maxHeader {
		return false
	}
	size, err := f.size(f.from)
	return err == nil && size <= int64(f.from.Buffered())
}

// next returns a frame, or a piece of a large one. First says that it begins with a header. The bytes are valid until
// the next call.
func (f *frames) next() (piece []byte, first bool, err error) {
	rest := f.rest
	if first = rest == 0; first {
		if rest, err = f.size(f.from); err != nil {
			return nil, false, err
		}
	}
	if piece, err = f.from.Peek(int(min(rest, maxWhole))); err != nil {
		return nil, false, err
	}
	f.rest = rest - int64(len(piece))
	_, err = f.from.Discard(len(piece))
	return piece, first, err
}
