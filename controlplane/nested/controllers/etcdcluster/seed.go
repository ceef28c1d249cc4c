package etcdcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/agent"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/component"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/taskpod"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/etcd"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// recoveryWindow is how long a request for a recovery stands. An old one must not act on a later outage.
const recoveryWindow = 10 * time.Minute

// considerSeeding begins or cancels a restart of etcd from a backup or from one surviving member. The start is saved before any member is stopped.
func (r *Driver) considerSeeding(ctx context.Context, run *component.Run, c *clusterState) error {
	e, status := c.etcd, &c.etcd.Status.Etcd
	wanted := e.Spec.Seed
	if wanted != nil && wanted.ID == status.RestoredID {
		wanted = nil
	}
	if current := status.Seeding; current != nil {
		if withdrawn := (wanted == nil && current.Archive != nil) || (wanted != nil && wanted.ID != current.ID); !withdrawn {
			return nil
		}
		pod := &corev1.Pod{}
		if err := r.Live.Get(ctx, client.ObjectKeyFromObject(c.seedPod()), pod); client.IgnoreNotFound(err) != nil || !r.untouchedBy(pod) {
			return client.IgnoreNotFound(err)
		}
		status.Seeding = nil
	}
	if err := r.Remove(ctx, e, c.seedPod()); err != nil {
		return err
	}
	status.Seeding = wanted.DeepCopy()
	if wanted == nil {
		if err := r.considerRecovery(ctx, run, c); err != nil {
			return err
		}
	}
	if status.Seeding == nil {
		return nil
	}
	return r.SaveStatus(ctx, run)
}

// untouchedBy reports whether a seed's pod is known to have left the old data in place. If it has not, the other members
// must never start again: they would be a second cluster behind the same Service.
func (r *Driver) untouchedBy(pod *corev1.Pod) bool {
	if exit := health.Exit(pod, string(workload.Seed)); exit != nil {
		return exit.ExitCode == 1 || exit.ExitCode == agent.Unusable
	}
	// A pod's phase lags behind its program.
	return pod.Spec.NodeName == "" || (pod.Status.Phase == corev1.PodPending && r.Clock.Since(pod.CreationTimestamp.Time) > time.Minute)
}

func (r *Driver) considerRecovery(ctx context.Context, run *component.Run, c *clusterState) error {
	e, status := c.etcd, &c.etcd.Status.Etcd
	asked := e.Spec.RecoverAt
	age := r.Clock.Since(asked.Time)
	if asked.Equal(&status.RecoverAt) || asked.IsZero() || age < 0 {
		return nil
	}
	if c.hasLeader || e.Spec.Stopped || age > recoveryWindow || asked.Before(&e.CreationTimestamp) {
		status.RecoverAt = asked
		r.Events.Eventf(e, nil, corev1.EventTypeNormal, "RecoveryPassedOver", "Recover", "etcd has a quorum or is stopped, or the request is old")
		return nil
	}
	if c.serving() {
		return nil // Readiness lags behind a loss of quorum, or the manager is the one that is cut off.
	}
	id := "recovery-" + strconv.FormatInt(asked.Unix(), 10)
	if len(c.emptyMembers()) == int(c.size()) {
		if err := r.Apply(ctx, e, c.BootstrapInitialCluster()); err != nil {
			return err
		}
		status.Members, status.RecoverAt, status.RecoveredID = nil, asked, id
		r.Events.Eventf(e, nil, corev1.EventTypeWarning, "StartingEmpty", "Recover", "No member has any data")
		return r.SaveStatus(ctx, run)
	}
	if survivor, found := c.newest(ctx); found && !c.Ephemeral {
		status.Seeding, status.RecoverAt, status.RecoveredID = &v1alpha1.Seed{ID: id, Ordinal: survivor}, asked, id
		r.Events.Eventf(e, nil, corev1.EventTypeWarning, "Recovering", "Recover", "Starting anew from %s", c.Member(survivor))
		return nil
	}
	r.Events.Eventf(e, nil, corev1.EventTypeWarning, "NoSurvivor", "Recover",
		"No member runs with data on a volume. To start empty, annotate etcd's claims with %s=true, and delete them and its pods", keys.Replaceable)
	return nil
}

// newest returns the running member that has applied the most.
func (c *clusterState) newest(ctx context.Context) (survivor int32, found bool) {
	var best int64
	for i := range c.size() {
		state := c.States[i]
		// A learner may have no data yet.
		learner := slices.Contains(c.etcd.Status.Etcd.Members, v1alpha1.EtcdMember{Name: c.Member(i), Learner: true})
		if learner || !state.Pod || state.Exited || state.VolumeLost || c.pods[i].Status.PodIP == "" {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		revision, err := etcd.Revision(ctx, net.JoinHostPort(c.pods[i].Status.PodIP, strconv.Itoa(workload.EtcdHealthPort)))
		cancel()
		if err == nil && revision > best {
			survivor, best, found = i, revision, true
		}
	}
	return survivor, found
}

func (c *clusterState) seedPod() *corev1.Pod {
	return &corev1.Pod{ObjectMeta: c.Meta("etcd-seed", names.Task)}
}

// seed has one member's volume written while no member runs, and then deletes the others. They come back as learners:
// members that are restored side by side have to agree on more than is worth risking.
func (r *Driver) seed(ctx context.Context, run *component.Run, c *clusterState) error {
	e, status := c.etcd, &c.etcd.Status.Etcd
	seed := status.Seeding
	waiting := health.Problem{Reason: v1alpha1.RestoringReason, Message: "Replacing etcd's data"}
	run.Recheck, run.Explain = time.Second, func(health.Problem) health.Problem { return waiting }
	// Another member's pod on a node that is dead never goes. The new cluster's id shuts it out.
	for i, pod := range c.pods {
		if i == seed.Ordinal || pod.DeletionTimestamp == nil {
			waiting.Message = "Waiting for " + c.Member(seed.Ordinal) + " to stop. If its node is gone, delete the Node"
			return nil
		}
	}
	if run.StatefulSet.Status.ObservedGeneration != run.StatefulSet.Generation {
		return nil
	}
	claim := c.claims[seed.Ordinal]
	if c.States[seed.Ordinal].VolumeLost {
		waiting.Message = "Waiting for the claim " + claim.Name + ", which has lost its volume or is being deleted"
		if seed.Archive == nil {
			return nil
		}
		return errors.Join(r.Remove(ctx, e, c.seedPod()), r.Delete(ctx, claim))
	}
	if c.claims[seed.Ordinal] == nil {
		if err := r.Client.Create(ctx, workload.MemberClaim(e, seed.Ordinal)); err != nil {
			return err
		}
	}
	task := workload.Task{Action: workload.Seed, Tenant: c.Tenant, Archive: seed.Archive, ID: seed.ID, Ordinal: seed.Ordinal}
	as := workload.Agent{Image: r.AgentImage, Images: e.Spec.Images, Placement: e.Spec.Placement, Namespace: run.Namespace}
	outcome, err := taskpod.Run(ctx, r.Base, e, as, c.seedPod().Name, task)
	if err != nil || !outcome.Succeeded {
		if outcome.Message != "" {
			waiting.Message += ": " + outcome.Message
		}
		return cmp.Or(err, taskpod.Retry(ctx, r.Base, outcome))
	}
	for i, claim := range c.claims {
		if i != seed.Ordinal {
			if err := r.Delete(ctx, claim); err != nil {
				return fmt.Errorf("deleting the claim of a former member: %w", err)
			}
		}
	}
	if seed.Archive != nil {
		status.RestoredID = seed.ID
	}
	status.Seeding, status.Members = nil, []v1alpha1.EtcdMember{{Name: c.Member(seed.Ordinal)}}
	run.Recheck = 50 * time.Millisecond
	return nil
}
