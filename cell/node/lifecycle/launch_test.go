package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/budget"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/fleet"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index/indextest"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// fixture is a class with room for one cell. Its launches get no further than the cloud's offerings.
type fixture struct {
	*WithT
	*Reconciler
	cloud.Cloud
	ctx   context.Context
	class *infrav1.CellClass
	pod   *corev1.Pod
	// onOfferings is called for each launch that reaches the cloud.
	onOfferings func() error
}

func newFixture(t *testing.T) *fixture {
	b := &fixture{WithT: NewWithT(t), ctx: t.Context(), onOfferings: func() error { return nil }}
	b.pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "red", Name: "web"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}}
	b.class = &infrav1.CellClass{ObjectMeta: metav1.ObjectMeta{Name: "a", Finalizers: []string{keys.CellFinalizer}}, Spec: infrav1.CellClassSpec{
		AWS: &infrav1.AWSCells{}, Images: []infrav1.CellImage{{Architecture: "amd64"}}, Limits: infrav1.CellLimits{Cells: new(int32(1))},
	}}
	cache := indextest.Client(t, b.pod)
	b.Reconciler = &Reconciler{
		Client: cache, Clock: clock.RealClock{}, Budget: budget.NewTracker(cache),
		Events: &events.FakeRecorder{}, launchBackoff: flowcontrol.NewBackOff(time.Nanosecond, time.Nanosecond),
		Fleet: &fleet.Fleet{Client: cache, Clock: clock.RealClock{}, Open: func(context.Context, cloud.Settings) (cloud.Cloud, error) { return b, nil }},
	}
	return b
}

func (b *fixture) Offerings(context.Context) ([]cloud.Offering, error) {
	return []cloud.Offering{{Type: "small", Architecture: "amd64", Market: infrav1.OnDemand, CPUs: 2, Memory: 4 << 30}}, b.onOfferings()
}

func (b *fixture) cell(name string, warm *infrav1.WarmShape) *infrav1.Cell {
	cell := &infrav1.Cell{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: infrav1.CellSpec{Class: b.class.Name, Warm: warm}}
	b.Expect(b.Client.Create(b.ctx, cell)).To(Succeed())
	return cell
}

func (b *fixture) launched(cell *infrav1.Cell) *infrav1.Cell {
	cell.Status.Launch = &infrav1.CellLaunch{Price: "1"}
	b.Expect(b.Client.Status().Update(b.ctx, cell)).To(Succeed())
	return cell
}

var (
	small    = &infrav1.WarmShape{Type: "small"}
	errCloud = errors.New("the cloud is down")
)

func TestPoolsThatWaitOnTheCloudLeaveAPodItsTurn(t *testing.T) {
	b, reached, release := newFixture(t), make(chan struct{}), make(chan struct{})
	b.onOfferings = func() error {
		reached <- struct{}{}
		<-release
		return errCloud
	}
	var launches sync.WaitGroup
	defer launches.Wait()
	defer close(release)
	reachesCloud := func(cell *infrav1.Cell, pod *corev1.Pod) bool {
		returned := make(chan struct{})
		launches.Go(func() {
			defer close(returned)
			_, _ = b.launch(b.ctx, b.class, cell, pod)
		})
		select {
		case <-reached:
			return true
		case <-returned:
			return false
		}
	}
	refills := 0
	for refills < 100 && reachesCloud(b.cell(fmt.Sprint("warm-", refills), small), nil) {
		refills++
	}
	b.Expect(refills).NotTo(BeZero())
	b.Expect(reachesCloud(b.cell("web", nil), b.pod)).To(BeTrue())
}

func TestPoolsStopWaitingForAPodThatSomethingElseHolds(t *testing.T) {
	b := newFixture(t)
	b.launched(b.cell("warm", small))
	cell := b.cell("web", nil)
	b.Expect(b.launch(b.ctx, b.class, cell, b.pod.DeepCopy())).Error().NotTo(HaveOccurred())
	b.Expect(b.Budget.ReserveWarm(b.ctx, b.class, "refill", 1)).To(MatchError(ContainSubstring("pods wait")))

	b.onOfferings = func() error { return errCloud }
	b.launchBackoff.DeleteEntry(cell.Name)
	b.Expect(b.Client.Get(b.ctx, client.ObjectKeyFromObject(b.pod), b.pod)).To(Succeed())
	b.Expect(b.launch(b.ctx, b.class, cell, b.pod)).Error().NotTo(HaveOccurred())
	b.Expect(b.Budget.ReserveWarm(b.ctx, b.class, "refill", 1)).To(Succeed())
}

func TestAStaleCellEndsNoWarmVM(t *testing.T) {
	b := newFixture(t)
	warm, stale := b.launched(b.cell("warm", small)), b.cell("web", nil)
	b.launched(stale.DeepCopy())
	b.Expect(b.launch(b.ctx, b.class, stale, b.pod)).Error().To(MatchError(apierrors.IsConflict, "a conflict"))
	b.Expect(b.Client.Get(b.ctx, client.ObjectKeyFromObject(warm), warm)).To(Succeed())
	b.Expect(b.Budget.WaitsForPools(stale.Name)).To(BeFalse())
}

func TestAPodIsToldOfItsVMOnceHoweverSoonThatEnrols(t *testing.T) {
	b, recorder := newFixture(t), events.NewFakeRecorder(3)
	b.Events, b.started, b.class.Spec.BootTimeoutSeconds = recorder, time.Now(), 600
	cell := b.launched(b.cell("web", nil))
	stale := cell.DeepCopy()
	b.Expect(b.recordInstance(b.ctx, cell, b.pod, cloud.Instance{})).To(Succeed())
	b.Expect(recorder.Events).To(Receive(HavePrefix("Normal CellBooting Launched")))

	b.Expect(b.recordInstance(b.ctx, stale, b.pod, cloud.Instance{})).To(MatchError(apierrors.IsConflict, "a conflict"))
	b.Expect(b.waitForBoot(b.ctx, b.class, cell, b.pod)).To(BeNumerically(">", 0))
	b.Expect(recorder.Events).To(BeEmpty())
}
