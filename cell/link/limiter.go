package link

import (
	"container/list"
	"io"
	"sync"
)

// HandshakeLimiter limits the connections whose handshakes are in progress. When it is full it closes the oldest, so
// that silent callers cannot keep a cell out.
type HandshakeLimiter struct {
	Max int

	mu      sync.Mutex
	waiting list.List
}

// Add tracks a connection until done is called. It may close another connection to make room.
func (l *HandshakeLimiter) Add(conn io.Closer) (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Len() >= l.Max {
		_ = l.waiting.Remove(l.waiting.Front()).(io.Closer).Close()
	}
	element := l.waiting.PushBack(conn)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting.Remove(element)
	}
}
