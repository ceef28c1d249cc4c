// Package etcd plans the next safe change to an etcd cluster, and has the calls to etcd that carry it out. It knows
// nothing of the Kubernetes API: controllers/etcdcluster joins the two.
package etcd

import (
	"maps"
	"slices"
)

const (
	// maxLag is how many entries a learner may be behind and still count as having caught up.
	maxLag = 1000
	// minWaste is the least free space in a member's file for which it is defragmented.
	minWaste = 32 << 20
)

// Member is an entry of etcd's own list.
type Member struct {
	ID      uint64
	Learner bool
	// Started is false until the member has first joined.
	Started bool
}

// Status is what a running member reports about itself.
type Status struct {
	ID, Cluster, Leader uint64
	// Applied is the index of the last entry that the member has applied.
	Applied uint64
	// Size is the size of the member's database file, and InUse the part that holds data.
	Size, InUse int64
	// NoSpace is true while the cluster refuses writes for lack of space.
	NoSpace bool
}

// MemberState is everything that has one ordinal: an entry in etcd's member list, a pod and a claim. Any of them may be
// missing.
type MemberState struct {
	Member *Member
	Status *Status

	// Pod is false for a pod that is being deleted, for which Leaving is true.
	Pod, Terminating bool
	Ready, Outdated  bool
	// Exited means that the process has ended and not been started again. Empty means that it ended because its volume
	// has no data.
	Exited, Empty bool

	// Claim is false for a claim that is being deleted. VolumeLost is true for such a claim, and for one whose volume is
	// gone.
	Claim, VolumeLost bool
	// NewVolume means that the volume is too new to be deleted because its member crashes.
	NewVolume bool
}

func (s MemberState) voter() bool      { return s.Member != nil && !s.Member.Learner }
func (s MemberState) learner() bool    { return s.Member != nil && s.Member.Learner }
func (s MemberState) responding() bool { return s.Status != nil && s.Pod }
func (s MemberState) crashing() bool   { return s.Exited && !s.Empty && !s.NewVolume }

// Cluster is what is known of an etcd that has a leader.
type Cluster struct {
	// Want is the number of members, whose ordinals count from 0.
	Want   int32
	Leader int32
	States map[int32]MemberState
	// Ephemeral means that a member's data ends with its pod.
	Ephemeral bool
}

// Verb is a kind of step.
type Verb string

// The steps.
const (
	None         Verb = ""
	AddLearner   Verb = "AddLearner"
	Promote      Verb = "Promote"
	RemoveMember Verb = "RemoveMember"
	MoveLeader   Verb = "MoveLeader"
	Restart      Verb = "Restart"
	DeleteVolume Verb = "DeleteVolume"
	Defragment   Verb = "Defragment"
	FreeSpace    Verb = "Relieve"
)

// Step is one change to the member of one ordinal.
type Step struct {
	Verb    Verb
	Ordinal int32
}

// Next returns the next step, or no step if there is only waiting to do. It keeps no state, so the caller can be killed
// at any point.
func (c Cluster) Next() Step {
	for _, rule := range []func() Step{c.removeLost, c.promote, c.scaleDown, c.deleteFormerData, c.restartOutdated, c.scaleUp, c.maintain} {
		if step := rule(); step.Verb != None {
			return step
		}
	}
	return Step{}
}

// Members returns the members' ordinals, in order.
func (c Cluster) Members() []int32 {
	return c.where(func(_ int32, s MemberState) bool { return s.Member != nil })
}

// Size returns how many pods it takes for each member to have one.
func (c Cluster) Size() int32 { return slices.Max(c.Members()) + 1 }

// Joining returns the member that has yet to join, of which there is at most one.
func (c Cluster) Joining() (int32, bool) {
	return first(c.where(func(_ int32, s MemberState) bool { return s.Member != nil && !s.Member.Started }))
}

// Settled reports whether exactly the wanted members vote.
func (c Cluster) Settled() bool {
	return len(c.voters()) == int(c.Want) && c.Size() == c.Want
}

// noSpace reports whether the cluster refuses writes.
func (c Cluster) noSpace() bool { return c.States[c.Leader].Status.NoSpace }

// Replaceable reports whether the cluster keeps its quorum, and so its data, without one member's volume.
func (c Cluster) Replaceable(ordinal int32) bool {
	others := c.where(func(i int32, s MemberState) bool {
		return i != ordinal && s.voter() && s.Pod && (s.Ready || s.Status != nil) && !s.VolumeLost
	})
	return !c.States[ordinal].voter() || len(others) > len(c.voters())/2
}

// removeLost removes a member that has lost its data or is about to, and a learner that is of no use.
func (c Cluster) removeLost() Step {
	for _, i := range c.Members() {
		s := c.States[i]
		lost := s.VolumeLost || (s.Member.Started && s.Status == nil && s.Empty)
		switch {
		case s.learner() && (lost || s.crashing() || i >= c.Want):
			return Step{RemoveMember, i}
		case s.voter() && lost && s.Status == nil:
			return Step{RemoveMember, i}
		// The member still works, so its removal waits until that risks nothing.
		case s.voter() && lost && len(c.voters()) > 2 && len(c.voters())%2 == 1 && c.healthy():
			return c.moveLeaderBefore(Step{RemoveMember, i})
		}
	}
	return Step{}
}

// promote waits for all learners before it promotes one. An even number of voters then lasts only from one step to the
// next, which matters because two voters have no quorum while either restarts.
func (c Cluster) promote() Step {
	applied := c.States[c.Leader].Status.Applied
	ready := c.where(func(_ int32, s MemberState) bool {
		return s.learner() && s.responding() && s.Status.Applied+maxLag >= applied
	})
	if len(ready) == 0 || (len(c.voters())%2 == 1 && len(ready) < 2 && !c.onlyMissing(ready[0])) {
		return Step{}
	}
	return Step{Promote, ready[0]}
}

// onlyMissing reports whether every wanted member but that one votes.
func (c Cluster) onlyMissing(ordinal int32) bool {
	for i := range c.Want {
		if i != ordinal && !c.States[i].voter() {
			return false
		}
	}
	return true
}

// scaleDown removes a surplus voter once all the voters that are to stay are responding.
func (c Cluster) scaleDown() Step {
	for i := range c.Want {
		if s := c.States[i]; !s.voter() || !s.responding() || s.VolumeLost {
			return Step{}
		}
	}
	surplus := c.where(func(i int32, s MemberState) bool { return s.voter() && i >= c.Want })
	if len(surplus) == 0 {
		return Step{}
	}
	if i := slices.IndexFunc(surplus, func(i int32) bool { return !c.States[i].responding() }); i >= 0 {
		return Step{RemoveMember, surplus[i]}
	}
	if c.Leader >= c.Want {
		return Step{MoveLeader, 0}
	}
	return Step{RemoveMember, slices.Max(surplus)}
}

// deleteFormerData deletes the volume of a former member, because a new member cannot join with old data.
func (c Cluster) deleteFormerData() Step {
	i, ok := first(c.where(func(i int32, s MemberState) bool {
		if s.Member != nil {
			return false
		}
		if i >= c.Size() {
			return s.Claim && !s.Pod && !s.Terminating
		}
		return (s.VolumeLost || s.crashing()) && (s.Claim || s.Pod)
	}))
	return when(ok, Step{DeleteVolume, i})
}

// restartOutdated replaces one outdated pod at a time, the leader's last. It waits while members are added or removed,
// and while a voter's claim would be deleted with its pod.
func (c Cluster) restartOutdated() Step {
	single := len(c.Members()) == 1
	volumeLost := slices.ContainsFunc(c.voters(), func(i int32) bool { return c.States[i].VolumeLost })
	if volumeLost || (single && c.Ephemeral) || (!single && !c.Settled()) {
		return Step{}
	}
	outdated := c.where(func(_ int32, s MemberState) bool { return s.voter() && s.Pod && s.Outdated })
	switch follower := slices.IndexFunc(outdated, func(i int32) bool { return i != c.Leader }); {
	case len(outdated) == 0, !c.healthy():
		return Step{}
	case follower >= 0:
		return Step{Restart, outdated[follower]}
	}
	return c.moveLeaderBefore(Step{Restart, c.Leader})
}

// scaleUp adds one learner at a time, each on an empty volume.
func (c Cluster) scaleUp() Step {
	if joining, ok := c.Joining(); ok {
		// The pod started before the initial cluster named it, and the kubelet's backoff would delay it for minutes.
		return when(c.States[joining].Pod && c.States[joining].Empty, Step{Restart, joining})
	}
	if leader := c.States[c.Leader]; !leader.Pod {
		return Step{}
	}
	for i := range c.Want {
		s := c.States[i]
		vacant := !s.Pod && !s.Terminating && !s.Claim
		if s.Member == nil && !s.VolumeLost && (vacant || (s.Pod && s.Empty)) {
			return Step{AddLearner, i}
		}
	}
	return Step{}
}

func (c Cluster) maintain() Step {
	if c.noSpace() {
		return Step{FreeSpace, c.Leader}
	}
	if !c.healthy() {
		return Step{}
	}
	wasteful := c.where(func(_ int32, s MemberState) bool {
		return s.voter() && s.Status.Size-s.Status.InUse > max(minWaste, s.Status.InUse)
	})
	if follower := slices.IndexFunc(wasteful, func(i int32) bool { return i != c.Leader }); follower >= 0 {
		return Step{Defragment, wasteful[follower]}
	}
	return when(len(wasteful) > 0, c.moveLeaderBefore(Step{Defragment, c.Leader}))
}

// moveLeaderBefore returns the step, unless it would disturb the leader. Then it returns a step that moves the
// leadership first.
func (c Cluster) moveLeaderBefore(step Step) Step {
	successor, ok := first(c.where(func(i int32, s MemberState) bool {
		return i != c.Leader && s.voter() && s.responding() && !s.VolumeLost
	}))
	if step.Ordinal == c.Leader && ok {
		return Step{MoveLeader, successor}
	}
	return step
}

// healthy reports whether every voter works and serves.
func (c Cluster) healthy() bool {
	return !slices.ContainsFunc(c.voters(), func(i int32) bool { return !c.States[i].responding() || !c.States[i].Ready })
}

func (c Cluster) voters() []int32 {
	return c.where(func(_ int32, s MemberState) bool { return s.voter() })
}

func (c Cluster) where(test func(int32, MemberState) bool) []int32 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.States)), func(i int32) bool { return !test(i, c.States[i]) })
}

func first(ordinals []int32) (int32, bool) {
	if len(ordinals) == 0 {
		return 0, false
	}
	return ordinals[0], true
}

func when(ok bool, step Step) Step {
	if !ok {
		return Step{}
	}
	return step
}
