//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const callTimeout = 2 * time.Second

// chaosTenant is a tenant under the workload, with a record of each object whose creation it acknowledged.
type chaosTenant struct {
	*plane
	starts   *startRecorder
	targets  []targetCluster
	accepted atomic.Int64

	mu   sync.Mutex
	made map[types.UID]*record
	// terminating holds the namespaces that may be being deleted, in which any object may disappear.
	terminating sets.Set[string]
	// backedUp is when the backup that the seed restores was asked for.
	backedUp time.Time
	// lastRestore is the id of the restore before the one that is awaited.
	lastRestore string
}

// record is a pod, Service or claim whose creation was acknowledged.
type record struct {
	client.Object
	at time.Time
	// deletedAt is when its deletion, or its namespace's, was requested, whatever the answer.
	deletedAt time.Time
	// maybeRolledBack is true if a restore may have removed it. revivals counts the restores that may have brought it
	// back.
	maybeRolledBack bool
	revivals        int
	// copy is the UID of a claim's first copy.
	copy types.UID
}

func newChaosTenant(p *plane, starts *startRecorder, targets []targetCluster) *chaosTenant {
	shelf := &corev1.PersistentVolumeClaim{ObjectMeta: p.part("shelf"), Spec: smallClaim()}
	p.Expect(super.Create(p.ctx, shelf)).To(Succeed())
	return &chaosTenant{plane: p, starts: starts, targets: targets, made: map[types.UID]*record{}, terminating: sets.New[string]()}
}

func (v *chaosTenant) backUp(t *testing.T, name string) string {
	v.mu.Lock()
	v.backedUp = time.Now()
	v.mu.Unlock()
	NewWithT(t).Expect(v.admin("nested", "backup", v.meta.Name, "--claim="+v.part("shelf").Name, "--name="+name, "--wait")).Error().NotTo(HaveOccurred())
	return name
}

func (v *chaosTenant) restore(backup string) error {
	cp, err := v.controlPlane()
	if err != nil || cp.Spec.Restore != nil && cp.Spec.Restore.BackupName == backup {
		return err
	}
	v.lastRestore = cp.Status.Restore.ID
	_, err = v.admin("nested", "restore", v.meta.Name, "--from="+backup, "--in-place")
	return err
}

// awaitRestore allows for what the restore implies. When it took effect is not known, so that is all since the backup.
func (v *chaosTenant) awaitRestore(g *WithT, injector *injector) {
	g.Eventually(func() (controlplanev1.RestoreStatus, error) {
		injector.skipBackoffs()
		cp, err := v.controlPlane()
		return cp.Status.Restore, err
	}, 2*waitTimeout, time.Second).Should(And(HaveField("ID", Not(Equal(v.lastRestore))), HaveField("Phase", controlplanev1.Restored)))
	for _, r := range v.made {
		r.maybeRolledBack = r.maybeRolledBack || r.at.After(v.backedUp)
		if r.deletedAt.After(v.backedUp.Add(-waitTimeout)) {
			r.revivals++
		}
	}
}

var namespaceNames = []string{"north", "south", "west"}

// work changes things until the context ends. Each namespace has one client, so that its record is in order. Names are
// few, so that they are used again.
func (v *chaosTenant) work(ctx context.Context, random *rand.Rand) {
	var clients sync.WaitGroup
	for _, namespace := range namespaceNames {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		clients.Go(func() {
			for ctx.Err() == nil {
				call, cancel := context.WithTimeout(context.Background(), callTimeout)
				if v.step(call, namespace, own) == nil {
					v.accepted.Add(1)
				}
				cancel()
				time.Sleep(time.Duration(own.IntN(400)) * time.Millisecond)
			}
		})
	}
	wait.UntilWithContext(ctx, v.noteCopies, 300*time.Millisecond)
	clients.Wait()
}

func (v *chaosTenant) step(ctx context.Context, namespace string, random *rand.Rand) error {
	roll, n := random.IntN(400), random.IntN(5)
	named := func(kind string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint(kind, "-", n), Labels: map[string]string{"app": fmt.Sprint(n)}}
	}
	pod, service := &corev1.Pod{ObjectMeta: named("pod"), Spec: v.starts.podSpec()}, &corev1.Service{ObjectMeta: named("service"), Spec: corev1.ServiceSpec{
		Selector: named("").Labels, Ports: []corev1.ServicePort{{Port: 80}},
	}}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: named("claim"), Spec: smallClaim()}
	relabel := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {"round": "%d"}}}`, random.Uint32()))
	retype := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"type": %q}}`, []string{"ClusterIP", "NodePort"}[random.IntN(2)]))
	space := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
	if err := v.Get(ctx, client.ObjectKeyFromObject(space), space); apierrors.IsNotFound(err) {
		return v.Create(ctx, space)
	} else if err != nil {
		return err
	}
	v.mu.Lock()
	if space.DeletionTimestamp == nil && !v.terminating.Has(string(space.UID)) {
		v.terminating.Delete(namespace)
	}
	v.mu.Unlock()
	switch {
	case roll < 88:
		return v.make(ctx, pod)
	case roll < 116:
		pod.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		return errors.Join(client.IgnoreAlreadyExists(v.make(ctx, claim)), v.make(ctx, pod))
	case roll < 136:
		return v.make(ctx, claim)
	case roll < 188:
		return v.make(ctx, service)
	case roll < 224:
		return v.Patch(ctx, pod, relabel)
	case roll < 256:
		return v.Patch(ctx, service, retype)
	case roll < 272:
		return v.Patch(ctx, claim, relabel)
	case roll < 324:
		return v.remove(ctx, pod)
	case roll < 344:
		return v.remove(ctx, pod, client.GracePeriodSeconds(0))
	case roll < 380:
		return v.remove(ctx, service)
	case roll < 399:
		return v.remove(ctx, claim)
	}
	v.markDeleted(func(r *record) bool { return r.GetNamespace() == namespace }, namespace, string(space.UID))
	return v.Delete(ctx, space, client.Preconditions{UID: &space.UID})
}

func (v *chaosTenant) make(ctx context.Context, obj client.Object) error {
	if err := v.Create(ctx, obj); err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.made[obj.GetUID()] = &record{Object: obj, at: time.Now()}
	if v.terminating.Has(obj.GetNamespace()) {
		v.made[obj.GetUID()].deletedAt = time.Now()
	}
	return nil
}

func (v *chaosTenant) remove(ctx context.Context, obj client.Object, options ...client.DeleteOption) error {
	if err := v.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
		return err
	}
	// A claim that was set aside is given to the next of its name, and goes with that.
	v.markDeleted(func(r *record) bool {
		_, isClaim := obj.(*corev1.PersistentVolumeClaim)
		return r.GetUID() == obj.GetUID() || isClaim && client.ObjectKeyFromObject(r) == client.ObjectKeyFromObject(obj)
	})
	return v.Delete(ctx, obj, append(options, client.Preconditions{UID: new(obj.GetUID())})...)
}

func (v *chaosTenant) markDeleted(matches func(*record) bool, terminating ...string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.terminating.Insert(terminating...)
	for _, r := range v.made {
		if matches(r) {
			r.deletedAt = time.Now()
		}
	}
}

func (v *chaosTenant) noteCopies(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var copies []corev1.PersistentVolumeClaim
	for _, c := range v.clusters() {
		var some corev1.PersistentVolumeClaimList
		_ = c.List(ctx, &some, client.MatchingLabels{keys.Tenant: v.mapping.ID})
		copies = append(copies, some.Items...)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, claim := range copies {
		// One with no volume may yet follow a pod to another cluster.
		if r := v.made[types.UID(claim.Annotations[keys.UID])]; r != nil && (len(v.targets) == 0 || claim.Spec.VolumeName != "") {
			r.copy = cmp.Or(r.copy, claim.UID)
		}
	}
}

// clusters returns the super cluster, with no name, and the targets.
func (v *chaosTenant) clusters() []targetCluster {
	return append([]targetCluster{{cluster: super}}, v.targets...)
}
