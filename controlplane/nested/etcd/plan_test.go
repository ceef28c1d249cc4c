package etcd

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// cluster reads member states from words. The first letter is the member: V votes, L is a learner, G has yet to join, -
// is none. The others say what else holds: * leads, o outdated, d down, b has an empty volume, x exits, c has lost its
// volume, n has no pod, w is wasteful, s lags.
func cluster(want int32, words string) Cluster {
	c := Cluster{Want: want, States: map[int32]MemberState{}}
	for i, word := range strings.Fields(words) {
		has := func(letters string) bool { return strings.ContainsAny(word, letters) }
		s := MemberState{Pod: !has("n"), Outdated: has("o"), Empty: has("b"), Exited: has("bx"), Claim: !has("c"), VolumeLost: has("c")}
		if !has("-") {
			s.Member = &Member{Learner: has("LG"), Started: !has("G")}
		}
		if has("VL") && !has("dbxn") {
			s.Status, s.Ready = &Status{Applied: 5000}, has("V")
			if has("w") {
				s.Status.Size = 2 * minWaste
			}
			if has("s") {
				s.Status.Applied = 0
			}
		}
		c.States[int32(i)] = s
		if has("*") {
			c.Leader = int32(i)
		}
	}
	return c
}

func TestNext(t *testing.T) {
	for name, c := range map[string]struct {
		want   int32
		states string
		step   Step
	}{
		"settled":                                       {3, "V* V V", Step{}},
		"growth begins with a learner":                  {3, "V*", Step{AddLearner, 1}},
		"one member joins at a time":                    {3, "V* G", Step{}},
		"a joining member that came too early restarts": {3, "V* Gb", Step{Restart, 1}},
		"two voters never wait for a third":             {3, "V* L", Step{AddLearner, 2}},
		"nor for one that lags":                         {3, "V* L Ls", Step{}},
		"learners are promoted together":                {3, "V* L L", Step{Promote, 1}},
		"the second at once":                            {3, "V* V L", Step{Promote, 2}},
		"no restart while growing":                      {3, "V*o Vo Ls", Step{}},
		"a single member is updated first":              {3, "V*o", Step{Restart, 0}},
		"growth that is called off":                     {1, "V* G", Step{RemoveMember, 1}},
		"the last goes first":                           {3, "V* V V V V", Step{RemoveMember, 4}},
		"a dead one before it":                          {3, "V* V V Vd V", Step{RemoveMember, 3}},
		"the lead moves to one that stays":              {1, "V V V*", Step{MoveLeader, 0}},
		"no voter leaves while one is down":             {3, "V* Vd V V V", Step{}},
		"nor before its successor votes":                {1, "Ls -b V*", Step{}},
		"a former member's claim goes":                  {1, "V* -n", Step{DeleteVolume, 1}},
		"but not under its pod":                         {1, "V* -x", Step{}},
		"an empty volume's member is removed":           {3, "V* Vb V", Step{RemoveMember, 1}},
		"and added again":                               {3, "V* -b V", Step{AddLearner, 1}},
		"but not on old data":                           {3, "V* -x V", Step{DeleteVolume, 1}},
		"a member that is only down stays":              {3, "V* Vd V", Step{}},
		"as does one that crashes":                      {3, "V* Vx V", Step{}},
		"a deleted claim waits for the others":          {3, "V* Vc Vd", Step{}},
		"the only member's is never acted on":           {1, "V*c", Step{}},
		"nor is its pod replaced":                       {1, "V*co", Step{}},
		"nor are the others removed":                    {1, "V*c V", Step{}},
		"a healthy cluster replaces that member":        {3, "V*o Vco Vo", Step{RemoveMember, 1}},
		"followers restart first":                       {3, "V*o V Vo", Step{Restart, 2}},
		"the leader hands over":                         {3, "V*o V V", Step{MoveLeader, 1}},
		"one restart at a time":                         {3, "V*o Vo Vd", Step{}},
		"a follower is defragmented first":              {3, "V*w Vw V", Step{Defragment, 1}},
		"a single member is too":                        {1, "V*w", Step{Defragment, 0}},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(cluster(c.want, c.states).Next()).To(Equal(c.step)) })
	}
}

func TestReplaceable(t *testing.T) {
	for states, want := range map[string][]int32{
		"V*":          nil,
		"V* L":        {1},
		"V* V":        nil,
		"V* V V":      {0, 1, 2},
		"V* Vd V":     {1},
		"V* V Vc":     {2},
		"V*c Vc Vc":   nil,
		"V* V -x":     {2},
		"V* V V V Vd": {0, 1, 2, 3, 4},
	} {
		c := cluster(3, states)
		NewWithT(t).Expect(c.where(func(i int32, _ MemberState) bool { return c.Replaceable(i) })).To(ConsistOf(want), states)
	}
}

func TestAMemberWithNoDiskIsNotRestartedAlone(t *testing.T) {
	c := cluster(1, "V*o")
	c.Ephemeral = true
	NewWithT(t).Expect(c.Next()).To(BeZero())
}

// simulation plays etcd, the StatefulSet's controller and the kubelet, each of them slow.
type simulation struct {
	Cluster
	random *rand.Rand
	// data says whose data each volume holds.
	data   map[int32]*Member
	outage bool
}

// tick lets one thing happen to one member.
func (w *simulation) tick() {
	i := w.random.Int32N(5)
	s := w.States[i]
	switch {
	case s.Terminating:
		s = MemberState{Member: s.Member, Claim: s.Claim}
	case s.Pod && i >= w.Size():
		s.Pod, s.Terminating, s.Ready, s.Exited, s.Empty = false, true, false, false, false
	case !s.Pod && i < w.Size():
		s.Pod, s.Claim = true, true
	case !s.Pod, s.Exited:
	case w.data[i] == nil && (s.Member == nil || s.Member.Started):
		s.Exited, s.Empty = true, true
	case w.data[i] != nil && w.data[i] != s.Member:
		s.Exited = true
	default:
		w.data[i], s.Member.Started, s.Status, s.Ready = s.Member, true, &Status{}, s.voter()
	}
	w.States[i] = s
}

func (w *simulation) take(step Step) {
	s := w.States[step.Ordinal]
	switch step.Verb {
	case AddLearner:
		s.Member = &Member{Learner: true}
	case Promote:
		s.Member.Learner = false
	case RemoveMember:
		s.Member, s.Status, s.Ready = nil, nil, false
	case MoveLeader:
		w.Leader = step.Ordinal
	case DeleteVolume:
		w.outage = w.outage || s.Member != nil
		delete(w.data, step.Ordinal)
		s = MemberState{Member: s.Member, Terminating: s.Pod || s.Terminating}
	case Restart:
		s = MemberState{Member: s.Member, Terminating: true, Claim: s.Claim}
	}
	w.States[step.Ordinal] = s
	w.outage = w.outage || (len(w.voters()) > 1 && !w.quorum(-1))
}

// quorum reports whether most voters answer, not counting one.
func (w *simulation) quorum(but int32) bool {
	up := slices.DeleteFunc(w.voters(), func(i int32) bool { return i == but || w.States[i].Status == nil })
	return len(up) > len(w.voters())/2
}

func (w *simulation) disturb() {
	switch i := w.random.Int32N(5); w.random.IntN(3) {
	case 0:
		w.Want = 1 + 2*w.random.Int32N(3)
	case 1:
		for j, s := range w.States {
			s.Outdated = s.Pod
			w.States[j] = s
		}
	case 2:
		if s := w.States[i]; s.Status != nil && i != w.Leader && w.quorum(i) {
			delete(w.data, i)
			w.States[i] = MemberState{Member: s.Member, Pod: s.Pod, Terminating: s.Terminating, Claim: true}
		}
	}
}

func TestAnyHistoryKeepsTheQuorumAndSettles(t *testing.T) {
	g := NewWithT(t)
	for seed := range uint64(200) {
		w := &simulation{Cluster: cluster(1, "V*"), random: rand.New(rand.NewPCG(seed, 0))}
		w.data = map[int32]*Member{0: w.States[0].Member}
		var history []Step
		for round := range 1200 {
			if round < 400 && w.random.IntN(20) == 0 {
				w.disturb()
			}
			w.tick()
			if w.States[w.Leader].Status != nil {
				if step := w.Next(); step.Verb != None {
					history = append(history, step)
					w.take(step)
				}
			}
		}
		about := fmt.Sprint("seed ", seed, ": ", history)
		g.Expect(w.outage).To(BeFalse(), about)
		g.Expect(w.Settled() && w.healthy()).To(BeTrue(), about)
		g.Expect(w.where(func(_ int32, s MemberState) bool { return s.Claim })).To(HaveLen(int(w.Want)), about)
		g.Expect(w.where(func(_ int32, s MemberState) bool { return s.Outdated })).To(BeEmpty(), about)
	}
}
