// Package load creates and deletes pods in any cluster, and times each. It knows nothing of the product.
package load

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// Pause is an image that does nothing, and stops at once.
const Pause = "registry.k8s.io/pause:3.10.1"

// runLabel tells one run's pods from those that stand.
const runLabel = "bench-run"

// Target is a namespace to create pods in.
type Target struct {
	API       corev1client.CoreV1Interface
	Namespace string
}

// NewTarget makes the namespace, and returns when it can have pods.
func NewTarget(ctx context.Context, config *rest.Config, namespace string) (Target, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
	api, err := corev1client.NewForConfig(config)
	if err != nil {
		return Target{}, err
	}
	_, err = api.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
	if client.IgnoreAlreadyExists(err) != nil {
		return Target{}, err
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := api.ServiceAccounts(namespace).Get(ctx, "default", metav1.GetOptions{})
		return !apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
	if err != nil {
		return Target{}, fmt.Errorf("waiting for the default ServiceAccount of %s: %w", namespace, err)
	}
	return Target{API: api, Namespace: namespace}, nil
}

// Work is what each target gets.
type Work struct {
	Pods int
	// Clients is how many pods are being created at once. With none, each is created when the last is ready.
	Clients int
	// Token mounts the default ServiceAccount token.
	Token bool
	Image string
	// Backlog, if set, counts the pods that have been created and are not ready.
	Backlog *atomic.Int64
}

// Run does the work in all targets at once, and returns each one's samples when every pod is ready.
func (w Work) Run(ctx context.Context, targets ...Target) ([]Samples, error) {
	w.Backlog = cmp.Or(w.Backlog, &atomic.Int64{})
	all := make([]Samples, len(targets))
	group, ctx := errgroup.WithContext(ctx)
	for i, target := range targets {
		r := &run{Work: w, Target: target, id: rand.String(6), created: map[string]time.Time{}, room: make(chan struct{}, 1)}
		group.Go(func() (err error) {
			all[i], err = r.do(ctx)
			return err
		})
	}
	return all, group.Wait()
}

type run struct {
	Work
	Target
	id   string
	next atomic.Int64
	// room is full while a pod is under way, when they go one at a time.
	room chan struct{}

	mu      sync.Mutex
	created map[string]time.Time
}

func (r *run) do(ctx context.Context) (samples Samples, err error) {
	group, ctx := errgroup.WithContext(ctx)
	_, changes, err := r.listAndWatch(ctx, runLabel+"="+r.id)
	if err != nil {
		return nil, err
	}
	defer changes.Stop()
	for range max(r.Clients, 1) {
		group.Go(func() error { return r.create(ctx) })
	}
	group.Go(func() error {
		return await(ctx, changes, r.Pods, func(_ watch.EventType, pod *corev1.Pod) bool {
			sample, first := r.finish(pod)
			if first {
				samples = append(samples, sample)
			}
			return first
		})
	})
	err = group.Wait()
	return samples, err
}

func (r *run) create(ctx context.Context) error {
	for n := r.next.Add(1); n <= int64(r.Pods); n = r.next.Add(1) {
		if r.Clients == 0 {
			select {
			case r.room <- struct{}{}:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("load-%s-%d", r.id, n), Labels: map[string]string{"app": "load", runLabel: r.id}},
			Spec:       corev1.PodSpec{AutomountServiceAccountToken: &r.Token, Containers: []corev1.Container{{Name: "main", Image: r.Image}}},
		}
		r.mu.Lock()
		r.created[pod.Name] = time.Now()
		r.mu.Unlock()
		r.Backlog.Add(1)
		if _, err := r.API.Pods(r.Namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// finish returns a pod's sample the first time that it is seen ready.
func (r *run) finish(pod *corev1.Pod) (Sample, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	created, pending := r.created[pod.Name]
	if !pending || !podspec.Ready(pod) {
		return Sample{}, false
	}
	delete(r.created, pod.Name)
	r.Backlog.Add(-1)
	if r.Clients == 0 {
		<-r.room
	}
	return Sample{Created: created, Ready: time.Now()}, true
}
