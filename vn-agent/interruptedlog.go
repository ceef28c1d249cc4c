package vnagent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/upgradeproxy"
)

// interruptedLog ends an interrupted log with a line that says so, and then with the error. The tenant's API server
// drops the error, so without that line the log would look complete.
type interruptedLog struct {
	io.ReadCloser
	// streamCtx has the reason, if the vn-agent interrupted the log itself.
	streamCtx context.Context
	midLine   bool
	failure   error
	mark      io.Reader
}

func (l *interruptedLog) Read(p []byte) (int, error) {
	if l.failure != nil {
		if n, _ := l.mark.Read(p); n > 0 {
			return n, nil
		}
		return 0, l.failure
	}
	n, err := l.ReadCloser.Read(p)
	if n > 0 {
		l.midLine = p[n-1] != '\n'
	}
	// An upstream that sees the vn-agent hang up may still end the log cleanly, before the connection has closed.
	if errors.Is(err, io.EOF) && l.streamCtx.Err() != nil {
		err = io.ErrUnexpectedEOF
	}
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	line := "error: the log was cut here, because " + cmp.Or(context.Cause(l.streamCtx), upgradeproxy.ErrBroken).Error() + "\n"
	if l.midLine {
		line = "\n" + line
	}
	l.failure, l.mark = err, strings.NewReader(line)
	return n, nil
}
