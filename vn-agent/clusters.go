package vnagent

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
)

const (
	// targetsTTL is how long the list of targets and their credentials is cached.
	targetsTTL = 3 * time.Second
	// targetTimeout limits the wait for a target that has stopped answering, until the manager marks it unreachable.
	targetTimeout = 5 * time.Second
)

// cluster is the home cluster, whose name is empty, or a target.
type cluster struct {
	name   string
	labels map[string]string
	api    corev1client.CoreV1Interface
	// streams carries logs and upgraded connections.
	streams  http.RoundTripper
	kubelets *kubelets
	// connection is nil for the home cluster.
	connection *targetcluster.Connection
}

// newCluster returns the clients for a cluster. The namespace is the provider's in that cluster.
func newCluster(config *rest.Config, namespace string) (*cluster, error) {
	api, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	// HTTP/2 cannot upgrade, and compression would hold back a log's lines.
	config.NextProtos, config.DisableCompression = []string{"http/1.1"}, true
	streams, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	err = rest.LoadTLSFiles(config)
	return &cluster{api: api, streams: streams, kubelets: &kubelets{api: api, namespace: namespace, clusterCA: config.CAData}}, err
}

// targets caches the clients of the reachable targets, whose kubeconfigs the manager keeps in a Secret.
type targets struct {
	live      client.Reader
	namespace string

	mu    sync.Mutex
	read  time.Time
	known []*cluster
	// unreachable names the targets that may have pods but have no usable kubeconfig.
	unreachable []string
	// listed is true once the Targets have been read.
	listed bool
}

// all returns the targets, or the last known ones if they cannot be read. Listed is false if nothing is known yet.
func (t *targets) all(ctx context.Context) (reachable []*cluster, unreachable []string, listed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.namespace != "" && time.Since(t.read) > targetsTTL {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), targetTimeout)
		defer cancel()
		if err := t.refresh(ctx); err != nil {
			klog.ErrorS(err, "Cannot read which targets there are")
		}
		t.read = time.Now()
	}
	return t.known, t.unreachable, t.namespace == "" || t.listed
}

// usedBy returns the reachable targets in which a tenant has objects, so that other targets cannot fail or slow its
// requests. Complete is true if no other target can have one of its pods.
func (t *targets) usedBy(ctx context.Context, tenant mapping.Tenant) (reachable []*cluster, complete bool) {
	reachable, unreachable, listed := t.all(ctx)
	if len(reachable)+len(unreachable) == 0 {
		return nil, listed
	}
	// The syncer adds a target to the peer addresses before it creates the first pod there.
	var stored corev1.ConfigMap
	if err := t.live.Get(ctx, targetcluster.PeerAddressesKey(tenant), &stored); client.IgnoreNotFound(err) != nil {
		klog.ErrorS(err, "Cannot read which targets a tenant uses", "tenant", tenant.ID)
		return reachable, len(unreachable) == 0
	}
	peers := targetcluster.PeerAddresses(stored.Data)
	reachable = slices.DeleteFunc(slices.Clone(reachable), func(c *cluster) bool { return !peers.Has(c.name) })
	return reachable, !slices.ContainsFunc(unreachable, peers.Has)
}

// ofNode returns the target that has a node, or nil if that is the home cluster.
func (t *targets) ofNode(ctx context.Context, node string) (*cluster, error) {
	name, _, ok := mapping.TargetOf(node)
	if !ok {
		return nil, nil
	}
	remote, unreachable, _ := t.all(ctx)
	if i := slices.IndexFunc(remote, func(c *cluster) bool { return c.name == name }); i >= 0 {
		return remote[i], nil
	}
	if slices.Contains(unreachable, name) {
		return nil, refuse(http.StatusBadGateway, "the cluster of node %q does not answer", node)
	}
	return nil, nil
}

func (t *targets) refresh(ctx context.Context) error {
	var secret corev1.Secret
	var list v1alpha1.TargetList
	err := t.live.Get(ctx, client.ObjectKey{Namespace: t.namespace, Name: names.AgentTargets}, &secret)
	if client.IgnoreNotFound(err) == nil {
		err = t.live.List(ctx, &list)
	}
	if err != nil {
		return err
	}
	var now []*cluster
	var unreachable []string
	var failures error
	for _, target := range list.Items {
		if kubeconfig, answers := secret.Data[target.Name]; answers {
			c, err := t.connect(kubeconfig)
			failures = errors.Join(failures, err)
			if err == nil {
				c.name, c.labels = target.Name, target.Labels
				now = append(now, &c)
				continue
			}
		}
		// A target that was never accepted has never had a pod.
		if target.Status.Identity != "" {
			unreachable = append(unreachable, target.Name)
		}
	}
	t.known, t.unreachable, t.listed = now, unreachable, true
	return failures
}

func (t *targets) connect(kubeconfig []byte) (cluster, error) {
	if i := slices.IndexFunc(t.known, func(c *cluster) bool { return c.connection.Uses(kubeconfig) }); i >= 0 {
		return *t.known[i], nil
	}
	connection, err := targetcluster.Connect(kubeconfig, nil)
	if err != nil {
		return cluster{}, err
	}
	c, err := newCluster(connection.Config, targetcluster.Namespace)
	if err != nil {
		return cluster{}, err
	}
	c.connection = connection
	return *c, nil
}

// gather queries the home cluster and the targets in parallel. It ignores a target's error, and the home cluster's too
// if there is any result.
func gather[T any](ctx context.Context, home *cluster, remote []*cluster, ask func(context.Context, *cluster) ([]T, error)) ([]T, error) {
	answers := make([][]T, len(remote))
	var group sync.WaitGroup
	for i, c := range remote {
		group.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, targetTimeout)
			defer cancel()
			var err error
			if answers[i], err = ask(ctx, c); err != nil {
				klog.V(2).InfoS("Left a target out of an answer", "target", c.name, "reason", err.Error())
			}
		})
	}
	local, err := ask(ctx, home)
	group.Wait()
	if all := slices.Concat(local, slices.Concat(answers...)); len(all) > 0 {
		return all, nil
	}
	return nil, err
}

// findPod returns a pod's copy and its cluster. It asks the caller's targets only if the home cluster lacks the pod,
// and takes the first that has it. The error is NotFound only if every cluster has said so.
func (a *agent) findPod(ctx context.Context, caller mapping.Tenant, namespace, name string) (*corev1.Pod, *cluster, error) {
	namespace = caller.Namespace(namespace)
	pod, err := a.home.api.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return pod, a.home, err
	}
	remote, complete := a.targets.usedBy(ctx, caller)
	ctx, cancel := context.WithTimeout(ctx, targetTimeout)
	defer cancel()
	type answer struct {
		pod *corev1.Pod
		in  *cluster
		err error
	}
	answers := make(chan answer, len(remote))
	for _, c := range remote {
		go func() {
			pod, err := c.api.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
			answers <- answer{pod, c, err}
		}()
	}
	for range remote {
		switch found := <-answers; {
		case found.err == nil:
			return found.pod, found.in, nil
		case !apierrors.IsNotFound(found.err):
			klog.V(2).InfoS("A target did not say whether it has a pod", "target", found.in.name, "reason", found.err.Error())
			complete = false
		}
	}
	if !complete {
		return nil, nil, refuse(http.StatusBadGateway, "pod %q cannot be reached: it may be in a target cluster that does not answer; try again", name)
	}
	return nil, nil, err
}
