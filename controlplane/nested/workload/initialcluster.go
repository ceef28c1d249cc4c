package workload

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// The initial cluster is a ConfigMap with the values of etcd's --initial-cluster flags. It lets at most one member start
// on an empty volume. etcd reads the flags only then, and exits if it does not find its own name in them. So a member
// that has lost its data neither bootstraps a second cluster nor votes.
const initialClusterSuffix = "etcd-join"

// The keys of the initial cluster, which the members get as environment variables.
const (
	InitialClusterKey      = "INITIAL_CLUSTER"
	InitialClusterStateKey = "INITIAL_CLUSTER_STATE"
)

// NotInInitialCluster is in the log of a member that has exited because it has no data and the initial cluster does not
// name it.
const NotInInitialCluster = "couldn't find local name"

// BootstrapInitialCluster returns the initial cluster with which the first member starts a new cluster.
func (t Tenant) BootstrapInitialCluster() *corev1.ConfigMap {
	return t.initialCluster("new", t.Member(0)+"="+t.PeerURL(t.Member(0)))
}

// IsBootstrap reports whether an initial cluster came from BootstrapInitialCluster.
func IsBootstrap(initialCluster *corev1.ConfigMap) bool {
	return initialCluster.Data[InitialClusterStateKey] == "new"
}

// JoinInitialCluster returns the initial cluster with which one of the members joins the others. It gives the others
// made-up names, which etcd does not check.
func (t Tenant) JoinInitialCluster(joining int32, members []int32) *corev1.ConfigMap {
	var entries []string
	for _, ordinal := range members {
		name := fmt.Sprint("peer", ordinal)
		if ordinal == joining {
			name = t.Member(joining)
		}
		entries = append(entries, name+"="+t.PeerURL(t.Member(ordinal)))
	}
	return t.initialCluster("existing", strings.Join(entries, ","))
}

// ClosedInitialCluster returns the initial cluster that names no member.
func (t Tenant) ClosedInitialCluster() *corev1.ConfigMap { return t.JoinInitialCluster(-1, []int32{0}) }

func (t Tenant) initialCluster(state, cluster string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: t.Meta(initialClusterSuffix, names.Etcd), Data: map[string]string{InitialClusterStateKey: state, InitialClusterKey: cluster}}
}
