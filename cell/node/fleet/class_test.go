package fleet

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

// failingCloud fails every launch with err.
type failingCloud struct {
	cloud.Cloud
	err error
}

func (c failingCloud) Launch(context.Context, cloud.Launch) (cloud.Instance, error) {
	return cloud.Instance{}, c.err
}

func TestAVMIsAbsentOnlyAfterTheListLagHasPassedSinceItsLastLaunch(t *testing.T) {
	g, clock := NewWithT(t), clocktesting.NewFakeClock(time.Unix(1e9, 0))
	class, launch := newClassState(Timing{ListLag: time.Minute}, clock), infrav1.CellLaunch{Token: "a"}
	absentAfter := func(d time.Duration) bool {
		clock.Step(d)
		class.recordListing([]infrav1.Cell{{Status: infrav1.CellStatus{Launch: &launch}}}, nil, clock.Now())
		return class.Observation(launch.Token).Absent
	}
	g.Expect([]bool{absentAfter(0), absentAfter(time.Minute), absentAfter(time.Second)}).To(Equal([]bool{false, false, true}))

	unanswered := errors.New("no answer")
	g.Expect(class.Launch(t.Context(), failingCloud{err: unanswered}, cloud.Launch{CellLaunch: launch})).Error().To(MatchError(unanswered))
	g.Expect([]bool{absentAfter(0), absentAfter(2 * time.Minute)}).To(Equal([]bool{false, true}))
}

func TestAnOfferingWithNoCapacityIsSkippedForAWhile(t *testing.T) {
	g, clock := NewWithT(t), clocktesting.NewFakeClock(time.Unix(1e9, 0))
	class := newClassState(Timing{NoCapacityTTL: time.Minute}, clock)
	firstAfter := func(d time.Duration) string {
		clock.Step(d)
		first, _ := class.FirstAvailable([]cloud.Offering{{Type: "cheap"}, {Type: "costly"}})
		return first.Type
	}
	launch := cloud.Launch{CellLaunch: infrav1.CellLaunch{Type: "cheap"}}
	g.Expect(class.Launch(t.Context(), failingCloud{err: cloud.ErrNoCapacity}, launch)).Error().To(MatchError(cloud.ErrNoCapacity))
	g.Expect([]string{firstAfter(time.Minute), firstAfter(time.Second)}).To(Equal([]string{"costly", "cheap"}))
}
