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
	f := &fixture{WithT: NewWithT(t), ctx: t.Context(), onOfferings: func() error { return nil }}
	f.pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "red", Name: "web"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}}
	f.class = &infrav1.CellClass{ObjectMeta: metav1.ObjectMeta{Name: "a", Finalizers: []string{keys.CellFinalizer}}, Spec: infrav1.CellClassSpec{
		AWS: &infrav1.AWSCells{}, Images: []infrav1.CellImage{{Architecture: "amd64"}}, Limits: infrav1.CellLimits{Cells: new(int32(1))},
	}}
	cache := indextest.Client(t, f.pod)
	f.Reconciler = &Reconciler{
		Client: cache, Clock: clock.RealClock{}, Budget: budget.NewTracker(cache),
		Events: &events.FakeRecorder{}, launchBackoff: flowcontrol.NewBackOff(time.Nanosecond, time.Nanosecond),
		Fleet: &fleet.Fleet{Client: cache, Clock: clock.RealClock{}, Open: func(context.Context, cloud.Settings) (cloud.Cloud, error) { return f, nil }},
	}
	return f
}

func (f *fixture) Offerings(context.Context) ([]cloud.Offering, error) {
	return []cloud.Offering{{Type: "small", Architecture: "amd64", Market: infrav1.OnDemand, CPUs: 2, Memory: 4 << 30}}, f.onOfferings()
}

func (f *fixture) cell(name string, warm *infrav1.WarmShape) *infrav1.Cell {
	cell := &infrav1.Cell{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: infrav1.CellSpec{Class: f.class.Name, Warm: warm}}
	f.Expect(f.Client.Create(f.ctx, cell)).To(Succeed())
	return cell
}

func (f *fixture) launched(cell *infrav1.Cell) *infrav1.Cell {
	cell.Status.Launch = &infrav1.CellLaunch{Price: "1"}
	f.Expect(f.Client.Status().Update(f.ctx, cell)).To(Succeed())
	return cell
}

var (
	small    = &infrav1.WarmShape{Type: "small"}
	errCloud = errors.New("the cloud is down")
)

func TestPoolsThatWaitOnTheCloudLeaveAPodItsTurn(t *testing.T) {
	f, reached, release := newFixture(t), make(chan struct{}), make(chan struct{})
	f.onOfferings = func() error {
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
			_, _ = f.launch(f.ctx, f.class, cell, pod)
		})
		select {
		case <-reached:
			return true
		case <-returned:
			return false
		}
	}
	refills := 0
	for refills < 100 && reachesCloud(f.cell(fmt.Sprint("warm-", refills), small), nil) {
		refills++
	}
	f.Expect(refills).NotTo(BeZero())
	f.Expect(reachesCloud(f.cell("web", nil), f.pod)).To(BeTrue())
}

func TestPoolsStopWaitingForAPodThatSomethingElseHolds(t *testing.T) {
	f := newFixture(t)
	f.launched(f.cell("warm", small))
	cell := f.cell("web", nil)
	f.Expect(f.launch(f.ctx, f.class, cell, f.pod.DeepCopy())).Error().NotTo(HaveOccurred())
	f.Expect(f.Budget.ReserveWarm(f.ctx, f.class, "refill", 1)).To(MatchError(ContainSubstring("pods wait")))

	f.onOfferings = func() error { return errCloud }
	f.launchBackoff.DeleteEntry(cell.Name)
	f.Expect(f.Client.Get(f.ctx, client.ObjectKeyFromObject(f.pod), f.pod)).To(Succeed())
	f.Expect(f.launch(f.ctx, f.class, cell, f.pod)).Error().NotTo(HaveOccurred())
	f.Expect(f.Budget.ReserveWarm(f.ctx, f.class, "refill", 1)).To(Succeed())
}

func TestAStaleCellEndsNoWarmVM(t *testing.T) {
	f := newFixture(t)
	warm, stale := f.launched(f.cell("warm", small)), f.cell("web", nil)
	f.launched(stale.DeepCopy())
	f.Expect(f.launch(f.ctx, f.class, stale, f.pod)).Error().To(MatchError(apierrors.IsConflict, "a conflict"))
	f.Expect(f.Client.Get(f.ctx, client.ObjectKeyFromObject(warm), warm)).To(Succeed())
	f.Expect(f.Budget.WaitsForPools(stale.Name)).To(BeFalse())
}

func TestAPodIsToldOfItsVMOnceHoweverSoonThatEnrols(t *testing.T) {
	f, recorder := newFixture(t), events.NewFakeRecorder(3)
	f.Events, f.started, f.class.Spec.BootTimeoutSeconds = recorder, time.Now(), 600
	cell := f.launched(f.cell("web", nil))
	stale := cell.DeepCopy()
	f.Expect(f.recordInstance(f.ctx, cell, f.pod, cloud.Instance{})).To(Succeed())
	f.Expect(recorder.Events).To(Receive(HavePrefix("Normal CellBooting Launched")))

	f.Expect(f.recordInstance(f.ctx, stale, f.pod, cloud.Instance{})).To(MatchError(apierrors.IsConflict, "a conflict"))
	f.Expect(f.waitForBoot(f.ctx, f.class, cell, f.pod)).To(BeNumerically(">", 0))
	f.Expect(recorder.Events).To(BeEmpty())
}
