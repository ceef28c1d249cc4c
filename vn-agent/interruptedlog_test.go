package vnagent

import (
	"context"
	"io"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestALogThatEndsCleanlyAfterTheAgentHungUpIsCut(t *testing.T) {
	g := NewWithT(t)
	streamCtx, interrupt := context.WithCancelCause(t.Context())
	interrupt(errStopping)
	log, err := io.ReadAll(&interruptedLog{ReadCloser: io.NopCloser(strings.NewReader("half a line")), streamCtx: streamCtx})
	g.Expect(err).To(MatchError(io.ErrUnexpectedEOF))
	g.Expect(string(log)).To(Equal("half a line\nerror: the log was cut here, because the vn-agent that carried it was stopped\n"))
}
