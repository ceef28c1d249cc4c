package daemon

import (
	"context"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAProgramIsStartedAgainAndItsLastLineIsTold(t *testing.T) {
	g := NewWithT(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var log strings.Builder
	var ends []error
	Daemon{
		Path: "/bin/sh", Args: []string{"-c", "echo first; printf $WHY >&2; exit 3"}, Env: []string{"WHY=broken"}, Log: &log,
		OnExit: func(err error) {
			if ends = append(ends, err); len(ends) == 2 {
				stop()
			}
		},
	}.Run(ctx)
	g.Expect(ends).To(HaveEach(MatchError("sh ended with exit status 3: broken")))
	g.Expect(log.String()).To(Equal(strings.Repeat("sh: first\nsh: broken\n", 2)))
}
