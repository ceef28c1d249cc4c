package shard

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/shardlease"
)

var leaseResource = coordinationv1.Resource("leases")

// server keeps leases in memory, as a real one cannot run on a bubble's clock.
type server struct {
	mu       sync.Mutex
	leases   map[string]*coordinationv1.Lease
	revision int
	replicas []*replica
}

// replica is a candidate whose requests hang while it is cut off.
type replica struct {
	coordinationclient.LeaseInterface
	*server
	cut   atomic.Bool
	term  atomic.Pointer[Term]
	ended chan error
	stop  context.CancelFunc
	// prepared is the term that it has prepared for and not abandoned.
	prepared atomic.Pointer[Term]
}

func (r *replica) reach(ctx context.Context) (done func(), err error) {
	if r.cut.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	r.mu.Lock()
	return r.mu.Unlock, nil
}

func (r *replica) Get(ctx context.Context, name string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	done, err := r.reach(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	if r.leases[name] == nil {
		return nil, apierrors.NewNotFound(leaseResource, name)
	}
	return r.leases[name].DeepCopy(), nil
}

func (r *replica) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return r.Update(ctx, lease, metav1.UpdateOptions{})
}

func (r *replica) Update(ctx context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	done, err := r.reach(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	if stored := cmp.Or(r.leases[lease.Name], &coordinationv1.Lease{}); stored.ResourceVersion != lease.ResourceVersion {
		return nil, apierrors.NewConflict(leaseResource, lease.Name, nil)
	}
	r.revision++
	r.leases[lease.Name] = lease.DeepCopy()
	r.leases[lease.Name].ResourceVersion = strconv.Itoa(r.revision)
	return r.leases[lease.Name].DeepCopy(), nil
}

// start returns replicas, of which the first lead the shards in their order.
func start(t *testing.T, count int, shards ...string) *server {
	s := &server{leases: map[string]*coordinationv1.Lease{}}
	for i := range count {
		ctx, stop := context.WithCancel(t.Context())
		r := &replica{server: s, ended: make(chan error, 1), stop: stop}
		c := Candidate{
			Election: daemon.Election{LeaseDuration: 10 * time.Second, RenewDeadline: 50 * time.Second, RetryPeriod: time.Second},
			Leases:   r, Identity: strconv.Itoa(i), Shards: shards, Open: true,
			Prepare: func(term *Term) func() {
				r.prepared.Store(term)
				return func() { r.prepared.Store(nil) }
			},
		}
		go func() {
			if term, err := c.Campaign(ctx); err == nil {
				r.term.Store(term)
				r.ended <- term.Keep(ctx)
			}
		}()
		s.replicas = append(s.replicas, r)
		pass(100 * time.Millisecond)
	}
	return s
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (*replica) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Body: http.NoBody}, nil
}

// sends reports whether a request gets through the replica's gate now.
func (r *replica) sends(method string) bool {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	term := cmp.Or(r.term.Load(), r.prepared.Load())
	if term == nil {
		return false
	}
	response, err := term.Gate(r).RoundTrip((&http.Request{Method: method}).WithContext(ctx))
	return err == nil && response.Body.Close() == nil
}

func (s *server) writers() (shards []string) {
	for _, r := range s.replicas {
		shards = append(shards, "-")
		if r.sends(http.MethodPost) {
			shards[len(shards)-1] = r.term.Load().Shard
		}
	}
	return shards
}

func TestAStandbyTakesTheShardOfALeaderThatHasStoppedWriting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, s := NewWithT(t), start(t, 4, "0", "1", "2")
		pass(time.Minute)
		g.Expect(s.writers()).To(Equal([]string{"0", "1", "2", "-"}))
		lease, _ := s.replicas[0].Get(t.Context(), shardlease.Name("1"), metav1.GetOptions{})
		g.Expect(lease.Labels).To(HaveKeyWithValue(keys.Shard, "1"))

		s.replicas[1].cut.Store(true)
		pass(8 * time.Second)
		g.Expect(s.writers()).To(Equal([]string{"0", "-", "2", "-"}))
		g.Expect(s.replicas[1].sends(http.MethodGet)).To(BeTrue())
		pass(4 * time.Second)
		g.Expect(s.writers()).To(Equal([]string{"0", "-", "2", "1"}))

		s.replicas[1].cut.Store(false)
		pass(6 * time.Second)
		g.Expect(s.replicas[1].ended).To(Receive(MatchError(ErrLost)))
		g.Expect(s.writers()).To(Equal([]string{"0", "-", "2", "1"}))
	})
}

func TestALeaderSitsOutAStallUntilItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, s := NewWithT(t), start(t, 2, "0")
		stall := func(d time.Duration) {
			s.replicas[0].cut.Store(true)
			s.replicas[1].cut.Store(true)
			pass(d)
			// The standby is answered first.
			s.replicas[1].cut.Store(false)
			pass(3 * time.Second)
			s.replicas[0].cut.Store(false)
			pass(20 * time.Second)
		}
		stall(30 * time.Second)
		g.Expect(s.writers()).To(Equal([]string{"0", "-"}))
		stall(time.Minute)
		g.Expect(s.replicas[0].ended).To(Receive(MatchError(ErrLost)))
		g.Expect(s.writers()).To(Equal([]string{"-", "0"}))
	})
}

func TestALeaderThatResignsIsFollowedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, s := NewWithT(t), start(t, 2, "0")
		s.replicas[0].stop()
		g.Expect(<-s.replicas[0].ended).To(Succeed())
		g.Expect(s.replicas[0].term.Load().Resign(t.Context())).To(Succeed())
		pass(time.Second)
		g.Expect(s.writers()).To(Equal([]string{"-", "0"}))
	})
}

func TestADeletedLeaseStaysWithItsLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, 2, "0")
		// Between the leader's renewal and the standby's next look.
		pass(850 * time.Millisecond)
		s.mu.Lock()
		clear(s.leases)
		s.mu.Unlock()
		pass(time.Minute)
		NewWithT(t).Expect(s.writers()).To(Equal([]string{"0", "-"}))
	})
}

func TestAStandbyPreparesOnlyOnceTheLeaderCannotWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, s := NewWithT(t), start(t, 2, "0")
		leader, standby := s.replicas[0], s.replicas[1]
		pass(time.Minute)
		leader.cut.Store(true)
		cut := time.Now()
		var prepared *Term
		for standby.term.Load() == nil {
			if prepared = standby.prepared.Load(); prepared != nil {
				g.Expect(s.writers()).To(Equal([]string{"-", "-"}))
				g.Expect(standby.sends(http.MethodGet)).To(BeTrue())
			}
			g.Expect(time.Since(cut)).To(BeNumerically("<", 10*time.Second))
			pass(50 * time.Millisecond)
		}
		g.Expect(standby.term.Load()).To(And(BeIdenticalTo(prepared), BeIdenticalTo(standby.prepared.Load())))
		g.Expect(s.writers()).To(Equal([]string{"-", "0"}))
	})
}

func TestAStandbyAbandonsWhatItPreparedIfTheLeaderMayHaveWrittenSince(t *testing.T) {
	for name, c := range map[string]struct {
		holder  string
		follows bool
	}{"it renews": {"0", false}, "it renews and resigns": {"", true}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, s := NewWithT(t), start(t, 2, "0")
				standby := s.replicas[1]
				s.replicas[0].cut.Store(true)
				pass(8500 * time.Millisecond)
				g.Expect(standby.prepared.Load()).NotTo(BeNil())

				lease, _ := standby.Get(t.Context(), shardlease.Name("0"), metav1.GetOptions{})
				lease.Spec.HolderIdentity = &c.holder
				g.Expect(standby.Update(t.Context(), lease, metav1.UpdateOptions{})).Error().NotTo(HaveOccurred())
				pass(3 * time.Second)
				g.Expect(standby.prepared.Load()).To(BeNil())
				g.Expect(standby.term.Load() != nil).To(Equal(c.follows))
			})
		})
	}
}
