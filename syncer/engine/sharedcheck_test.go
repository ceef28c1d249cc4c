package engine

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"
)

func TestCallersShareOnlyACheckThatBeganAfterTheyAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, answers, results := NewWithT(t), make(chan error), make(chan error, 3)
		shared := &sharedCheck{check: func() error { return <-answers }}
		for range cap(results) {
			go func() { results <- shared.do(t.Context()) }()
			synctest.Wait()
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		g.Expect(shared.do(ended)).To(MatchError(context.Canceled))

		answers <- nil
		synctest.Wait()
		g.Expect(results).To(Receive(BeNil()))
		g.Expect(results).To(BeEmpty())

		replaced := errors.New("replaced")
		answers <- replaced
		g.Expect([]error{<-results, <-results}).To(HaveEach(replaced))
	})
}
