package engine

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestDispatcherKeepsOrderBehindASlowCall(t *testing.T) {
	var d dispatcher
	var got []int
	release, done := make(chan struct{}), make(chan struct{})
	d.do(func() { <-release })
	for i := range 3 {
		d.do(func() { got = append(got, i) })
	}
	d.do(func() { close(done) })
	close(release)
	<-done
	NewWithT(t).Expect(got).To(Equal([]int{0, 1, 2}))
}
