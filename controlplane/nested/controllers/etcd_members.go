package controllers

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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/etcd"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const (
	// etcdCheck is the time between looks at a settled etcd. No event tells of a full quota.
	etcdCheck   = 30 * time.Second
	stepTimeout = 10 * time.Second
	// upkeepTimeout bounds a defragmentation.
	upkeepTimeout  = 10 * time.Minute
	defragmentTask = "upkeep"
)

// runEtcd guards etcd's claims whatever else fails or has to wait, and runs its members.
func (r *componentReconciler) runEtcd(ctx context.Context, run *componentRun, e *v1alpha1.NestedEtcd) error {
	v, err := r.observeEtcd(ctx, e)
	if err != nil {
		return err
	}
	defer v.close()
	guardErr := errors.Join(r.guardClaims(ctx, run, v), r.guardDiskless(ctx, run, v))
	if err := r.chooseTemplate(ctx, run); err != nil || run.otherBuild {
		return errors.Join(guardErr, err, r.scaleFromZero(ctx, run, v.size()))
	}
	return errors.Join(guardErr, r.runMembers(ctx, run, v))
}

// runMembers sizes etcd's StatefulSet, applies it, and takes the next step towards the wanted members.
func (r *componentReconciler) runMembers(ctx context.Context, run *componentRun, v *etcdState) error {
	e := v.etcd
	set, status := run.StatefulSet, &e.Status.Etcd
	if err := r.considerSeeding(ctx, run, v); err != nil {
		return err
	}
	initialCluster, err := r.initialCluster(ctx, v)
	if err != nil {
		return err
	}
	if err := r.Apply(ctx, e, initialCluster); err != nil {
		return err
	}
	set.Spec.Replicas = new(v.size())
	if v.stopped || status.Seeding != nil {
		set.Spec.Replicas = new(int32(0))
	}
	diskless := e.Spec.Storage.Ephemeral && len(status.Members) > 0
	run.keepPods = run.keepPods || diskless
	if err := r.apply(ctx, run); err != nil {
		return err
	}
	if status.Seeding != nil {
		return r.seed(ctx, run, v)
	}
	if v.stopped {
		return nil
	}
	run.recheck = etcdCheck
	// A new pod for the only member with no disk would be a new cluster, so the one that there is counts as current.
	if pod := v.pods[0]; diskless && v.size() == 1 && pod != nil {
		set.Spec.Template.Annotations[keys.Hash], set.Status.UpdateRevision = pod.Annotations[keys.Hash], ""
	}
	// Until its controller has seen a change, a StatefulSet would make a new pod from the old template.
	seen := set.Status.ObservedGeneration == set.Generation
	for i, pod := range v.pods {
		state := v.States[i]
		state.Outdated = !health.UpToDate(set, pod)
		v.States[i] = state
	}
	if !v.hasLeader {
		return r.withoutLeader(ctx, run, v, workload.IsBootstrap(initialCluster), seen)
	}
	return r.withLeader(ctx, run, v, seen)
}

// initialCluster decides who may start on an empty volume.
func (r *componentReconciler) initialCluster(ctx context.Context, v *etcdState) (*corev1.ConfigMap, error) {
	if v.hasLeader {
		if joining, ok := v.Joining(); ok {
			return v.JoinInitialCluster(joining, v.Members()), nil
		}
	}
	if status := v.etcd.Status.Etcd; len(status.Members) > 0 || status.Seeding != nil {
		return v.ClosedInitialCluster(), nil
	}
	live := &corev1.ConfigMap{}
	err := r.Live.Get(ctx, client.ObjectKeyFromObject(v.BootstrapInitialCluster()), live)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	// Volumes that were there before us may hold a cluster.
	if workload.IsBootstrap(live) || (err != nil && !v.hasVolume()) {
		return v.BootstrapInitialCluster(), nil
	}
	return v.ClosedInitialCluster(), nil
}

func (r *componentReconciler) withoutLeader(ctx context.Context, run *componentRun, v *etcdState, bootstrapping, seen bool) error {
	first, single := v.States[0], v.size() == 1
	switch {
	case bootstrapping && first.Empty, single && first.Ready && first.Outdated && !first.VolumeLost && seen:
		return r.take(ctx, v, etcd.Step{Verb: etcd.Restart})
	case bootstrapping, single && first.Ready && v.Want == 1:
		// One member needs nothing of us that is worth failing for, as where a NetworkPolicy keeps the manager out.
		return nil
	case v.serving():
		run.recheck = time.Second
		run.explain = func(p health.Problem) health.Problem {
			return health.Worse(p, health.Problem{Reason: v1alpha1.ResizingReason, Message: "The manager cannot reach etcd's leader" + v.failure()})
		}
		return nil
	}
	run.explain = func(p health.Problem) health.Problem {
		if !p.Fault() || (single && !first.Empty) {
			return p
		}
		detail := p.Message
		if blank := v.emptyMembers(); len(blank) > 0 {
			detail = "The volume of " + v.Member(blank[0]) + " is empty"
		}
		return health.Problem{
			Reason:  v1alpha1.QuorumLostReason,
			Message: "etcd has no quorum. If its members cannot come back, restore a backup or set spec.etcd.recoverAt. " + detail,
		}
	}
	return nil
}

func (r *componentReconciler) withLeader(ctx context.Context, run *componentRun, v *etcdState, seen bool) error {
	step := v.Next()
	if !v.Settled() || step.Verb != etcd.None {
		run.recheck = time.Second
	}
	if !v.Settled() {
		resizing := health.Problem{Reason: v1alpha1.ResizingReason, Message: fmt.Sprintf("Bringing etcd to %d voting members", v.Want)}
		run.explain = func(p health.Problem) health.Problem {
			// A pod exits until it is invited, and when its member is removed.
			if joining, ok := v.Joining(); p.Reason == v1alpha1.CrashingReason && (!ok || !v.States[joining].Exited || v.States[joining].Empty) {
				return resizing
			}
			return health.Worse(resizing, p)
		}
	}
	if !seen {
		return nil
	}
	if step.Verb == etcd.Defragment || step.Verb == etcd.FreeSpace {
		return r.upkeep(run, v, step)
	}
	if step.Verb == etcd.None {
		if !slices.ContainsFunc(v.Members(), func(i int32) bool { return v.States[i].Status == nil }) {
			r.etcdTasks.Forget(client.ObjectKeyFromObject(v.etcd))
		}
		return nil
	}
	err := r.take(ctx, v, step)
	if etcd.IsPremature(err) {
		return nil
	}
	run.recheck = 50 * time.Millisecond
	return err
}

// take takes a step that is quick.
func (r *componentReconciler) take(ctx context.Context, v *etcdState, step etcd.Step) (err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	leader, state, name := v.peers[v.Leader], v.States[step.Ordinal], v.Member(step.Ordinal)
	switch step.Verb {
	case etcd.AddLearner:
		_, err = leader.MemberAddAsLearner(ctx, []string{v.PeerURL(name)})
	case etcd.Promote:
		_, err = leader.MemberPromote(ctx, state.Member.ID)
	case etcd.RemoveMember:
		_, err = leader.MemberRemove(ctx, state.Member.ID)
	case etcd.MoveLeader:
		_, err = leader.MoveLeader(ctx, state.Member.ID)
	case etcd.DeleteVolume:
		if claim := v.claims[step.Ordinal]; claim != nil {
			err = r.Delete(ctx, claim)
		}
		fallthrough
	case etcd.Restart:
		if pod := v.pods[step.Ordinal]; pod != nil && err == nil {
			err = r.Delete(ctx, pod)
		}
	}
	if err != nil {
		return fmt.Errorf("%s of %s: %w", step.Verb, name, err)
	}
	r.events.Eventf(v.etcd, nil, corev1.EventTypeNormal, string(step.Verb), string(step.Verb)+" "+name, "%s", name)
	return nil
}

// upkeep takes a step that is slow. Its task outlives this reconcile, and so has connections of its own.
func (r *componentReconciler) upkeep(run *componentRun, v *etcdState, step etcd.Step) error {
	quota, ordinals := workload.EtcdQuota(v.etcd.Spec), []int32{step.Ordinal}
	id := fmt.Sprint(step, quota)
	if step.Verb == etcd.FreeSpace {
		ordinals = append(ordinals, slices.DeleteFunc(v.Members(), func(i int32) bool {
			return i == step.Ordinal || v.States[i].Status == nil || v.States[i].Member.Learner
		})...)
	}
	for _, i := range ordinals {
		id += string(v.pods[i].UID)
	}
	key := client.ObjectKeyFromObject(v.etcd)
	err := r.etcdTasks.Do(key, defragmentTask, id, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, upkeepTimeout)
		defer cancel()
		var peers []*etcd.Peer
		for _, i := range ordinals {
			peer, err := v.dial(i)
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
		r.etcdTasks.Forget(key)
	case errors.Is(err, async.ErrPending):
	case step.Verb == etcd.FreeSpace:
		run.recheck = 5 * time.Second
		run.explain = func(health.Problem) health.Problem {
			return health.Problem{Reason: v1alpha1.QuotaExceededReason, Message: "etcd refuses writes: " + err.Error()}
		}
	default:
		return fmt.Errorf("defragmenting %s: %w", v.Member(step.Ordinal), err)
	}
	return nil
}
