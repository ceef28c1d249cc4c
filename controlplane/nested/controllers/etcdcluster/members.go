package etcdcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/async"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/etcd"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const (
	// etcdCheck is the time between looks at a settled etcd. No event tells of a full quota.
	etcdCheck   = 30 * time.Second
	stepTimeout = 10 * time.Second
	// defragmentTimeout bounds a defragmentation.
	defragmentTimeout = 10 * time.Minute
	defragmentTask    = "defragment"
)

// runMembers sizes etcd's StatefulSet, applies it, and takes the next step towards the wanted members.
func (r *Driver) runMembers(ctx context.Context, run *component.Run, c *clusterState) error {
	e := c.etcd
	set, status := run.StatefulSet, &e.Status.Etcd
	if err := r.considerSeeding(ctx, run, c); err != nil {
		return err
	}
	initialCluster, err := r.initialCluster(ctx, c)
	if err != nil {
		return err
	}
	if err := r.Apply(ctx, e, initialCluster); err != nil {
		return err
	}
	set.Spec.Replicas = new(c.size())
	if c.stopped || status.Seeding != nil {
		set.Spec.Replicas = new(int32(0))
	}
	diskless := e.Spec.Storage.Ephemeral && len(status.Members) > 0
	run.KeepPods = run.KeepPods || diskless
	for _, service := range run.Services {
		service.Spec.PublishNotReadyAddresses = service.Spec.PublishNotReadyAddresses || c.startsAlone(r.Clock.Now())
	}
	if err := r.ApplyWorkload(ctx, run); err != nil {
		return err
	}
	if status.Seeding != nil {
		return r.seed(ctx, run, c)
	}
	if c.stopped {
		return nil
	}
	run.Recheck = etcdCheck
	// A new pod for the only member with no disk would be a new cluster, so the one that there is counts as current.
	if pod := c.pods[0]; diskless && c.size() == 1 && pod != nil {
		set.Spec.Template.Annotations[keys.Hash], set.Status.UpdateRevision = pod.Annotations[keys.Hash], ""
	}
	// Until its controller has seen a change, a StatefulSet would make a new pod from the old template.
	seen := set.Status.ObservedGeneration == set.Generation
	for i, pod := range c.pods {
		state := c.States[i]
		state.Outdated = !health.UpToDate(set, pod)
		c.States[i] = state
	}
	if !c.hasLeader {
		return r.withoutLeader(ctx, run, c, workload.IsBootstrap(initialCluster), seen)
	}
	return r.withLeader(ctx, run, c, seen)
}

// initialCluster decides which member may start on an empty volume.
func (r *Driver) initialCluster(ctx context.Context, c *clusterState) (*corev1.ConfigMap, error) {
	if c.hasLeader {
		if joining, ok := c.Joining(); ok {
			return c.JoinInitialCluster(joining, c.Members()), nil
		}
	}
	if status := c.etcd.Status.Etcd; len(status.Members) > 0 || status.Seeding != nil {
		return c.ClosedInitialCluster(), nil
	}
	live := &corev1.ConfigMap{}
	err := r.Live.Get(ctx, client.ObjectKeyFromObject(c.BootstrapInitialCluster()), live)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	// Volumes that are older than this NestedEtcd may hold a cluster.
	if workload.IsBootstrap(live) || (err != nil && !c.hasVolume()) {
		return c.BootstrapInitialCluster(), nil
	}
	return c.ClosedInitialCluster(), nil
}

func (r *Driver) withoutLeader(ctx context.Context, run *component.Run, c *clusterState, bootstrapping, seen bool) error {
	first, single := c.States[0], c.size() == 1
	switch {
	case bootstrapping && first.Empty, single && first.Ready && first.Outdated && !first.VolumeLost && seen:
		return r.takeStep(ctx, c, etcd.Step{Verb: etcd.Restart})
	case bootstrapping, single && first.Ready && c.Want == 1:
		// A single member needs no managing, so it is no failure if, say, a NetworkPolicy keeps the manager out.
		return nil
	case c.serving():
		run.Recheck = time.Second
		run.Explain = func(p health.Problem) health.Problem {
			return health.Worse(p, health.Problem{Reason: v1alpha1.ResizingReason, Message: "The manager cannot reach etcd's leader" + c.failure()})
		}
		return nil
	}
	run.Explain = func(p health.Problem) health.Problem {
		if !p.Fault() || (single && !first.Empty) {
			return p
		}
		detail := p.Message
		if blank := c.emptyMembers(); len(blank) > 0 {
			detail = "The volume of " + c.Member(blank[0]) + " is empty"
		}
		return health.Problem{
			Reason:  v1alpha1.QuorumLostReason,
			Message: "etcd has no quorum. If its members cannot come back, restore a backup or set spec.etcd.recoverAt. " + detail,
		}
	}
	return nil
}

func (r *Driver) withLeader(ctx context.Context, run *component.Run, c *clusterState, seen bool) error {
	step := c.Next()
	if !c.Settled() || step.Verb != etcd.None {
		run.Recheck = time.Second
	}
	if !c.Settled() {
		resizing := health.Problem{Reason: v1alpha1.ResizingReason, Message: fmt.Sprintf("Bringing etcd to %d voting members", c.Want)}
		run.Explain = func(p health.Problem) health.Problem {
			// A pod exits until its member is added, and when its member is removed.
			if joining, ok := c.Joining(); p.Reason == v1alpha1.CrashingReason && (!ok || !c.States[joining].Exited || c.States[joining].Empty) {
				return resizing
			}
			return health.Worse(resizing, p)
		}
	}
	if !seen {
		return nil
	}
	if step.Verb == etcd.Defragment || step.Verb == etcd.FreeSpace {
		return r.defragment(run, c, step)
	}
	if step.Verb == etcd.None {
		if !slices.ContainsFunc(c.Members(), func(i int32) bool { return c.States[i].Status == nil }) {
			r.Tasks.Forget(client.ObjectKeyFromObject(c.etcd))
		}
		return nil
	}
	err := r.takeStep(ctx, c, step)
	if etcd.IsPremature(err) {
		return nil
	}
	run.Recheck = 50 * time.Millisecond
	return err
}

// takeStep carries out a change of membership, or a restart.
func (r *Driver) takeStep(ctx context.Context, c *clusterState, step etcd.Step) (err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	leader, state, name := c.peers[c.Leader], c.States[step.Ordinal], c.Member(step.Ordinal)
	switch step.Verb {
	case etcd.AddLearner:
		_, err = leader.MemberAddAsLearner(ctx, []string{c.PeerURL(name)})
	case etcd.Promote:
		_, err = leader.MemberPromote(ctx, state.Member.ID)
	case etcd.RemoveMember:
		_, err = leader.MemberRemove(ctx, state.Member.ID)
	case etcd.MoveLeader:
		_, err = leader.MoveLeader(ctx, state.Member.ID)
	case etcd.DeleteVolume:
		if claim := c.claims[step.Ordinal]; claim != nil {
			err = r.Delete(ctx, claim)
		}
		fallthrough
	case etcd.Restart:
		if pod := c.pods[step.Ordinal]; pod != nil && err == nil {
			err = r.Delete(ctx, pod)
		}
	}
	if err != nil {
		return fmt.Errorf("%s of %s: %w", step.Verb, name, err)
	}
	r.Events.Eventf(c.etcd, nil, corev1.EventTypeNormal, string(step.Verb), string(step.Verb)+" "+name, "%s", name)
	return nil
}

// defragment starts a Defragment or FreeSpace step in the background. Its task outlives this reconcile, and so has connections of its own.
func (r *Driver) defragment(run *component.Run, c *clusterState, step etcd.Step) error {
	quota, ordinals := workload.EtcdQuota(c.etcd.Spec), []int32{step.Ordinal}
	id := fmt.Sprint(step, quota)
	if step.Verb == etcd.FreeSpace {
		ordinals = append(ordinals, slices.DeleteFunc(c.Members(), func(i int32) bool {
			return i == step.Ordinal || c.States[i].Status == nil || c.States[i].Member.Learner
		})...)
	}
	for _, i := range ordinals {
		id += string(c.pods[i].UID)
	}
	key := client.ObjectKeyFromObject(c.etcd)
	err := r.Tasks.Do(key, defragmentTask, id, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, defragmentTimeout)
		defer cancel()
		var peers []*etcd.Peer
		for _, i := range ordinals {
			peer, err := c.dial(i)
			if err != nil {
				return err
			}
			defer func() { _ = peer.Close() }()
			peers = append(peers, peer)
		}
		if step.Verb == etcd.FreeSpace {
			return etcd.ReclaimSpace(ctx, quota, peers[0], peers)
		}
		return peers[0].DefragmentMember(ctx)
	})
	switch {
	case err == nil:
		r.Tasks.Forget(key)
	case errors.Is(err, async.ErrPending):
	case step.Verb == etcd.FreeSpace:
		run.Recheck = 5 * time.Second
		run.Explain = func(health.Problem) health.Problem {
			return health.Problem{Reason: v1alpha1.QuotaExceededReason, Message: "etcd refuses writes: " + err.Error()}
		}
	default:
		return fmt.Errorf("defragmenting %s: %w", c.Member(step.Ordinal), err)
	}
	return nil
}
