//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

var (
	chaosSeeds  = flag.String("seeds", "1", "TestChaos's seeds, as a number or a range such as 1-20")
	chaosFaults = flag.Int("faults", 12, "how many faults each seed has, beside its restore")
)

const (
	// burst is how many faults are injected before the workload may catch up. Without such pauses, the tenants' servers
	// are down for most of a seed, and there is little to lose.
	burst = 10
	// podsPerFault is how many pods have to start for each fault.
	podsPerFault = 2
)

// chaos is the state that lasts through all seeds, so that what one leaves behind is there for the next to find.
type chaos struct {
	namespace string
	// tenants are those that the workload uses. They last through all seeds.
	tenants []*chaosTenant
	// mishandled is the tenant that an operator deletes and puts to sleep.
	mishandled *mishandledTenant
	starts     *startRecorder
	injector   *injector
	// targets are those that the sandbox has. The workload is then spread over all clusters.
	targets []targetCluster
	faults  []fault
}

// TestChaos is not parallel, as it kills the provider and the super cluster's own servers.
func TestChaos(t *testing.T) {
	from, to, _ := strings.Cut(*chaosSeeds, "-")
	first, err := strconv.Atoi(from)
	last, lastErr := strconv.Atoi(cmp.Or(to, from))
	NewWithT(t).Expect(errors.Join(err, lastErr)).To(Succeed(), "-seeds")

	c := &chaos{namespace: superNamespace(t), starts: newStartRecorder(t), targets: targetClusters(t), faults: slices.Concat(allFaults, operatorMistakes)}
	c.injector = newInjector(t, c.namespace)
	profile := infrav1.DefaultProfile
	if len(c.targets) > 0 {
		profile = spreading(t, c.namespace).Name
	}
	for _, target := range c.targets {
		c.faults = append(c.faults, targetFaults(target)...)
		NewWithT(t).Expect(target.set(t.Context(), `{"graceSeconds": 10}`)).To(Succeed())
		t.Cleanup(func() {
			NewWithT(t).Expect(errors.Join(target.cutOff(false), target.set(context.Background(), `{"graceSeconds": null}`))).To(Succeed())
		})
	}
	for _, name := range []string{"ash", "elm"} {
		createPlane(t, c.namespace, name, "{}", "--profile="+profile)
	}
	c.mishandled = newMishandled(t, profile)
	for _, name := range []string{"ash", "elm"} {
		c.tenants = append(c.tenants, newChaosTenant(awaitPlane(t, c.namespace, name), c.starts, c.targets))
	}
	for seed := first; seed <= last; seed++ {
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { c.runSeed(t, uint64(seed)) }) {
			return
		}
	}
	// Each seed has tolerated the addresses that were still reserved for a request.
	NewWithT(t).Eventually(c.reservations).WithContext(t.Context()).WithTimeout(waitTimeout).Should(BeEmpty())
}

func (c *chaos) runSeed(t *testing.T, seed uint64) {
	g, began := NewWithT(t), time.Now()
	random := func(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) }
	faults, toRestore := random(0), c.tenants[seed%2]

	ctx, quiet := context.WithCancel(t.Context())
	var workload sync.WaitGroup
	defer workload.Wait()
	defer quiet()
	for i, v := range c.tenants {
		workload.Go(func() { v.work(ctx, random(uint64(i+1))) })
	}
	workload.Go(func() { c.createAndDeleteTenant(ctx, random(10), seed) })
	var mistake string
	var mistakeErr error
	workload.Go(func() { mistake, mistakeErr = c.mishandled.makeAndUndoMistake(t.Context(), random(11), seed) })

	startedBefore := c.starts.count()
	backup := toRestore.backUp(t, fmt.Sprint("seed-", seed))
	restoreAt, injected := *chaosFaults/4+faults.IntN(*chaosFaults/2+1), map[string]int{}
	for n := 0; n < *chaosFaults; n++ {
		if n == restoreAt {
			g.Eventually(func() error { return toRestore.restore(backup) }).Should(Succeed())
		}
		g.Eventually(func() bool {
			fault := pickFault(c.faults, faults)
			landed := fault.inject(c.injector, c.tenants[faults.IntN(len(c.tenants))], faults)
			if landed {
				injected[fault.name]++
			}
			return landed
		}).WithPolling(100*time.Millisecond).Should(BeTrue(), "nothing is left to strike")
		time.Sleep(time.Duration(faults.IntN(1500)) * time.Millisecond)
		// The last burst is not waited for, so that the system settles from its worst state.
		if (n+1)%burst == 0 && n+1 < *chaosFaults {
			g.Eventually(func() int {
				c.injector.skipBackoffs()
				return c.starts.count() - startedBefore
			}, 2*waitTimeout, time.Second).Should(BeNumerically(">=", min(n+1+burst, *chaosFaults)*podsPerFault), "pods started in this seed")
		}
	}
	c.injector.undoing.Wait()
	quiet()
	c.injector.skipBackoffsDuring(workload.Wait)
	g.Expect(mistakeErr).NotTo(HaveOccurred(), mistake)
	injected[mistake]++
	stopped := time.Now()

	toRestore.awaitRestore(g, c.injector)
	restored, slowest := time.Now(), "nothing"
	g.Eventually(func() []string {
		c.injector.skipBackoffs()
		if time.Since(restored) > requeueAfter {
			for _, v := range c.tenants {
				v.requeueUnusedClaims(t)
			}
		}
		found := c.violations(t.Context())
		if len(found) > 0 {
			slowest = found[0]
		}
		return found
	}, 2*waitTimeout, time.Second).Should(BeEmpty())
	c.mishandled.expectWhole(t)
	t.Logf("%s after the restore, the last to mend was %s", time.Since(restored).Round(time.Second), slowest)
	g.Eventually(c.writesDuring).WithContext(t.Context()).WithArguments(5*time.Second).WithTimeout(waitTimeout).Should(BeEmpty(), "writes after quiet")
	g.Expect(c.violations(t.Context())).To(BeEmpty())
	t.Logf("%d faults and a restore in %s, then settled in %s: %v; %d changes were accepted so far, and %d pods started, %d of them in targets", *chaosFaults,
		stopped.Sub(began).Round(time.Second), time.Since(stopped).Round(time.Second), injected, c.tenants[0].accepted.Load()+c.tenants[1].accepted.Load(), c.starts.count(), c.starts.inTargets.Load())
}

// createAndDeleteTenant creates a tenant, gives it a pod if it gets that far, and deletes it, at times that the seed
// decides.
func (c *chaos) createAndDeleteTenant(ctx context.Context, random *rand.Rand, seed uint64) {
	name := fmt.Sprint("guest-", seed)
	stay, cancel := context.WithTimeout(ctx, time.Duration(2+random.IntN(50))*time.Second)
	defer cancel()
	if tenant, err := createTenant(stay, c.namespace, name); err == nil {
		_ = tenant.Create(stay, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "guest"}, Spec: podSpec(busybox, "")})
	}
	<-stay.Done()
	_ = retry(context.Background(), func(ctx context.Context) error {
		_, err := super.kubectl(ctx, "nested", "delete", name, "-n", c.namespace, "--purge", "--ignore-not-found")
		return err
	})
}

// startRecorder is called by each container that starts, so that the test knows what ran whatever the API servers
// missed.
type startRecorder struct {
	url string
	// inTargets counts the starts in targets.
	inTargets atomic.Int32
	mu        sync.Mutex
	// of has, for each tenant pod, a random number from each of its starts.
	of map[types.UID]sets.Set[string]
}

func newStartRecorder(t *testing.T) *startRecorder {
	s := &startRecorder{of: map[types.UID]sets.Set[string]{}}
	s.url = listenWith(t, topology.Outside, func(_ http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		pod := types.UID(r.FormValue("pod"))
		if from, _ := netip.ParseAddrPort(r.RemoteAddr); !topology.Pods.Contains(from.Addr()) && !s.of[pod].Has(r.FormValue("start")) {
			s.inTargets.Add(1)
		}
		s.of[pod] = s.of[pod].Union(sets.New(r.FormValue("start")))
	})
	return s
}

func (s *startRecorder) podSpec() corev1.PodSpec {
	spec := podSpec(busybox, `start=$(cat /proc/sys/kernel/random/uuid); until wget -q -O- "`+s.url+`/?pod=$POD&start=$start"; do sleep 1; done`)
	spec.Containers[0].Env = []corev1.EnvVar{{Name: "POD", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.uid"}}}}
	return spec
}

func (s *startRecorder) times(pod types.UID) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.of[pod])
}

func (s *startRecorder) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.of)
}
