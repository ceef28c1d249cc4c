package workload

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// An invitation is a ConfigMap that lets one member start on an empty volume. etcd reads it only then, and exits if it
// does not find its own name. So a member that has lost its data neither founds a second cluster nor votes.
const invitation = "etcd-join"

// The keys of an invitation, which the members get as variables.
const (
	InvitedCluster = "INITIAL_CLUSTER"
	InvitedState   = "INITIAL_CLUSTER_STATE"
)

// Uninvited is in the log of a member that has exited because it has no data and no invitation.
const Uninvited = "couldn't find local name"

// Founding returns the invitation for the first member to found a cluster.
func (t Tenant) Founding() *corev1.ConfigMap {
	return t.invitation("new", t.Member(0)+"="+t.PeerURL(t.Member(0)))
}

// IsFounding reports whether Founding made the invitation.
func IsFounding(invitation *corev1.ConfigMap) bool { return invitation.Data[InvitedState] == "new" }

// Invitation returns the invitation for one of the members to join the others, whose names etcd does not check.
func (t Tenant) Invitation(guest int32, members []int32) *corev1.ConfigMap {
	var entries []string
	for _, ordinal := range members {
		name := fmt.Sprint("peer", ordinal)
		if ordinal == guest {
			name = t.Member(guest)
		}
		entries = append(entries, name+"="+t.PeerURL(t.Member(ordinal)))
	}
	return t.invitation("existing", strings.Join(entries, ","))
}

// NoInvitation returns the invitation that is for nobody.
func (t Tenant) NoInvitation() *corev1.ConfigMap { return t.Invitation(-1, []int32{0}) }

func (t Tenant) invitation(state, cluster string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: t.Meta(invitation, names.Etcd), Data: map[string]string{InvitedState: state, InvitedCluster: cluster}}
}
