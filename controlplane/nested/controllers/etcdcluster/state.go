package etcdcluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/etcd"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

const (
	maxMembers = 5
	askTimeout = 2 * time.Second
	// freshVolume is how long a new volume is not deleted, so that a bad flag does not have one made every second.
	freshVolume = 30 * time.Second
	// usualStart is how long a pod that is not ready is taken to be starting, and not to be cut off.
	usualStart = 20 * time.Second
)

// clusterState is a snapshot of an etcd: its pods, its claims and what its members say.
type clusterState struct {
	workload.Tenant
	// Cluster's members and leader are known only if hasLeader is true.
	etcd.Cluster
	hasLeader bool
	// stopped is true if no member is to run.
	stopped bool

	etcd   *v1alpha1.NestedEtcd
	pods   map[int32]*corev1.Pod
	claims map[int32]*corev1.PersistentVolumeClaim
	tls    *tls.Config
	peers  map[int32]*etcd.Peer
	errs   []error
}

// observe also brings the status's members up to date.
func (r *Driver) observe(ctx context.Context, e *v1alpha1.NestedEtcd) (*clusterState, error) {
	c := &clusterState{
		Tenant: workload.TenantOf(e), etcd: e,
		Cluster: etcd.Cluster{Want: max(e.Spec.Replicas, 1), Ephemeral: e.Spec.Storage.Ephemeral, States: map[int32]etcd.MemberState{}},
		pods:    map[int32]*corev1.Pod{}, claims: map[int32]*corev1.PersistentVolumeClaim{}, peers: map[int32]*etcd.Peer{},
	}
	status := &e.Status.Etcd
	// A step that is taken on a stale view of several members could cost the quorum.
	from := r.Live
	if c.Want == 1 && len(status.Members) == 1 && status.Seeding == nil {
		from = r.Client
	}
	pods, claims := &corev1.PodList{}, &corev1.PersistentVolumeClaimList{}
	for _, list := range []client.ObjectList{pods, claims} {
		if err := from.List(ctx, list, client.InNamespace(e.Namespace), client.MatchingLabels(c.Selector(names.Etcd))); err != nil {
			return nil, err
		}
	}
	for i := range int32(maxMembers) {
		if at := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Name == c.Member(i) }); at >= 0 {
			c.pods[i] = &pods.Items[at]
		}
		name := workload.MemberClaim(e, i).Name
		if at := slices.IndexFunc(claims.Items, func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == name }); at >= 0 {
			c.claims[i] = &claims.Items[at]
		}
		c.States[i] = memberState(c.pods[i], c.claims[i], r.Clock.Now())
	}
	// A claim that is being deleted would go with its pod.
	c.stopped = e.Spec.Stopped && !slices.ContainsFunc(slices.Collect(maps.Values(c.States)), func(s etcd.MemberState) bool { return s.VolumeLost && s.Pod })
	if c.stopped || status.Seeding != nil {
		return c, nil
	}
	certificates := &corev1.Secret{}
	err := r.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: c.CertificatesName(names.Etcd)}, certificates)
	if err == nil {
		c.tls, err = pki.Mutual(pki.FromData(certificates.Data), certificates.Data[workload.EtcdCAFile])
	}
	if err == nil {
		err = c.ask(ctx)
	}
	c.errs = append(c.errs, err)
	switch {
	case c.hasLeader:
		status.Members = nil
		for _, i := range c.Members() {
			status.Members = append(status.Members, v1alpha1.EtcdMember{Name: c.Member(i), Learner: c.States[i].Member.Learner})
		}
	case len(status.Members) == 0 && c.size() == 1 && c.States[0].Ready:
		status.Members = []v1alpha1.EtcdMember{{Name: c.Member(0)}}
	}
	return c, nil
}

func memberState(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim, now time.Time) etcd.MemberState {
	var state etcd.MemberState
	if pod != nil {
		state.Terminating = pod.DeletionTimestamp != nil
		state.Pod, state.Ready = !state.Terminating, podspec.Ready(pod)
		state.NewVolume = now.Sub(pod.CreationTimestamp.Time) < freshVolume
		if exit := health.Exit(pod, names.Etcd); exit != nil && state.Pod {
			state.Exited, state.Empty = true, strings.Contains(exit.Message, workload.NotInInitialCluster)
		}
	}
	if claim != nil {
		state.Claim = claim.DeletionTimestamp == nil
		state.VolumeLost = !state.Claim || claim.Status.Phase == corev1.ClaimLost
		state.NewVolume = now.Sub(claim.CreationTimestamp.Time) < freshVolume
	}
	return state
}

// ask asks every running member about itself, and the leader about all.
func (c *clusterState) ask(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*askTimeout)
	defer cancel()
	var all sync.WaitGroup
	var answers [maxMembers]*etcd.Status
	var errs [maxMembers]error
	for i, pod := range c.pods {
		// A member that is alone and not ready has nothing to tell.
		if pod.Status.PodIP == "" || c.States[i].Exited || (len(c.pods) == 1 && !c.States[i].Ready) {
			continue
		}
		peer, err := c.dial(i)
		if err != nil {
			return err
		}
		c.peers[i] = peer
		all.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, askTimeout)
			defer cancel()
			answers[i], errs[i] = peer.MemberStatus(ctx)
		})
	}
	all.Wait()
	leader := slices.IndexFunc(answers[:], func(a *etcd.Status) bool { return a != nil && a.ID == a.Leader })
	if leader < 0 {
		return errors.Join(errs[:]...)
	}
	if slices.ContainsFunc(answers[:], func(a *etcd.Status) bool { return a != nil && a.Cluster != answers[leader].Cluster }) {
		return errors.New("its pods are members of different clusters: delete the claims and pods of the wrong one")
	}
	members, err := c.peers[int32(leader)].Members(ctx)
	if err != nil {
		return err
	}
	for i := range int32(maxMembers) {
		state, url := c.States[i], c.PeerURL(c.Member(i))
		if member, ok := members[url]; ok {
			state.Member = &member
			if answers[i] != nil && answers[i].ID == member.ID {
				state.Status = answers[i]
			}
		}
		c.States[i] = state
		delete(members, url)
	}
	if len(members) > 0 || c.States[int32(leader)].Status == nil {
		return fmt.Errorf("it has members that the provider did not add: %q", slices.Sorted(maps.Keys(members)))
	}
	c.Leader, c.hasLeader = int32(leader), true
	return nil
}

func (c *clusterState) dial(ordinal int32) (*etcd.Peer, error) {
	return etcd.Dial(c.tls, c.ClientURL(c.Member(ordinal)), c.pods[ordinal].Status.PodIP)
}

func (c *clusterState) close() {
	for _, peer := range c.peers {
		_ = peer.Close()
	}
}

// size returns how many pods it takes for every member to have one. With no list of members, any volume may be one's.
func (c *clusterState) size() int32 {
	members, size := c.etcd.Status.Etcd.Members, int32(1)
	for i, state := range c.States {
		listed := slices.ContainsFunc(members, func(m v1alpha1.EtcdMember) bool { return m.Name == c.Member(i) })
		if listed || (len(members) == 0 && (state.Claim || state.Pod)) {
			size = max(size, i+1)
		}
	}
	return size
}

// serving reports whether some member is ready, which it is only with a quorum.
func (c *clusterState) serving() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.States)), func(s etcd.MemberState) bool { return s.Ready })
}

// startsAlone reports whether the only member is about to serve. Its clients then need not wait for its probes to pass.
func (c *clusterState) startsAlone(now time.Time) bool {
	pod := c.pods[0]
	if c.Want > 1 || c.size() > 1 || len(c.pods) > 1 {
		return false
	}
	return pod == nil || (!c.States[0].Ready && now.Sub(pod.CreationTimestamp.Time) < usualStart)
}

func (c *clusterState) hasVolume() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.claims)), func(claim *corev1.PersistentVolumeClaim) bool { return claim.Spec.VolumeName != "" })
}

func (c *clusterState) emptyMembers() []int32 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.States)), func(i int32) bool { return !c.States[i].Empty })
}

// failure returns, after a colon, why there is no leader to talk to.
func (c *clusterState) failure() string {
	if err := errors.Join(c.errs...); err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		return ": " + first
	}
	return ""
}
