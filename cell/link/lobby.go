package link

import (
	"container/list"
	"io"
	"sync"
)

// Lobby holds the connections whose handshakes are not over. When it is full the oldest is closed, so that callers
// who say nothing keep no cell out.
type Lobby struct {
	Most int

	mu      sync.Mutex
	waiting list.List
}

// Enter may close another connection to make room.
func (l *Lobby) Enter(conn io.Closer) (leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Len() >= l.Most {
		_ = l.waiting.Remove(l.waiting.Front()).(io.Closer).Close()
	}
	place := l.waiting.PushBack(conn)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting.Remove(place)
	}
}
