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
	// targetsLife is how soon a new Target or token is noticed.
	targetsLife = 3 * time.Second
	// targetPatience bounds the wait for a target that has gone silent, until the manager takes it off the list.
	targetPatience = 5 * time.Second
)

// cluster is the home cluster, whose name is empty, or a target.
type cluster struct {
	name   string
	labels map[string]string
	api    corev1client.CoreV1Interface
	// streams carries logs and upgraded connections.
	streams  http.RoundTripper
	kubelets *kubelets
	// connection is nil at home.
	connection *targetcluster.Connection
}

// newCluster is given the provider's namespace in that cluster.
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

// targets are those that answer, as the manager's Secret has them.
type targets struct {
	live      client.Reader
	namespace string

	mu    sync.Mutex
	read  time.Time
	known []*cluster
	// silent names the targets that may have pods and cannot be asked.
	silent []string
	// listed says that the Targets have been read at least once.
	listed bool
}

// all returns what was last known if the Secret cannot be read. Listed is false if nothing is known yet.
func (t *targets) all(ctx context.Context) (answering []*cluster, silent []string, listed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.namespace != "" && time.Since(t.read) > targetsLife {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), targetPatience)
		defer cancel()
		if err := t.refresh(ctx); err != nil {
			klog.ErrorS(err, "Cannot read which targets there are")
		}
		t.read = time.Now()
	}
	return t.known, t.silent, t.namespace == "" || t.listed
}

// usedBy returns those in which a tenant has anything, so that no other can fail or slow its requests. Complete says that
// no other target can have a pod of its.
func (t *targets) usedBy(ctx context.Context, tenant mapping.Tenant) (answering []*cluster, complete bool) {
	answering, silent, listed := t.all(ctx)
	if len(answering)+len(silent) == 0 {
		return nil, listed
	}
	// The syncer enters a target here before it sends the first pod.
	var stored corev1.ConfigMap
	if err := t.live.Get(ctx, targetcluster.PeerAddressesKey(tenant), &stored); client.IgnoreNotFound(err) != nil {
		klog.ErrorS(err, "Cannot read which targets a tenant uses", "tenant", tenant.ID)
		return answering, len(silent) == 0
	}
	roster := targetcluster.PeerAddresses(stored.Data)
	answering = slices.DeleteFunc(slices.Clone(answering), func(c *cluster) bool { return !roster.Has(c.name) })
	return answering, !slices.ContainsFunc(silent, roster.Has)
}

// ofNode returns the target that has a node, or nil if that is the home cluster.
func (t *targets) ofNode(ctx context.Context, node string) (*cluster, error) {
	name, _, ok := mapping.TargetOf(node)
	if !ok {
		return nil, nil
	}
	far, silent, _ := t.all(ctx)
	if i := slices.IndexFunc(far, func(c *cluster) bool { return c.name == name }); i >= 0 {
		return far[i], nil
	}
	if slices.Contains(silent, name) {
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
	var silent []string
	var failures error
	for _, target := range list.Items {
		if kubeconfig, answers := secret.Data[target.Name]; answers {
			c, err := t.connect(kubeconfig)
			if failures = errors.Join(failures, err); err == nil {
				c.name, c.labels = target.Name, target.Labels
				now = append(now, &c)
				continue
			}
		}
		// One that was never accepted has never had a pod.
		if target.Status.Identity != "" {
			silent = append(silent, target.Name)
		}
	}
	t.known, t.silent, t.listed = now, silent, true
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

// gather asks the home cluster and some targets at once. A target that fails is left out, and so is the home cluster if
// a target has something.
func gather[T any](ctx context.Context, home *cluster, far []*cluster, ask func(context.Context, *cluster) ([]T, error)) ([]T, error) {
	answers := make([][]T, len(far))
	var group sync.WaitGroup
	for i, c := range far {
		group.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, targetPatience)
			defer cancel()
			var err error
			if answers[i], err = ask(ctx, c); err != nil {
				klog.V(2).InfoS("Left a target out of an answer", "target", c.name, "reason", err.Error())
			}
		})
	}
	near, err := ask(ctx, home)
	group.Wait()
	if all := slices.Concat(near, slices.Concat(answers...)); len(all) > 0 {
		return all, nil
	}
	return nil, err
}

// findPod returns the first pod of that name that a cluster has. It asks the caller's targets only if it must, and waits
// for none once one has answered. The error is NotFound only if each of them has said so.
func (a *agent) findPod(ctx context.Context, caller mapping.Tenant, namespace, name string) (*corev1.Pod, *cluster, error) {
	namespace = caller.Namespace(namespace)
	pod, err := a.home.api.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return pod, a.home, err
	}
	far, complete := a.targets.usedBy(ctx, caller)
	ctx, cancel := context.WithTimeout(ctx, targetPatience)
	defer cancel()
	type answer struct {
		pod *corev1.Pod
		in  *cluster
		err error
	}
	answers := make(chan answer, len(far))
	for _, c := range far {
		go func() {
			pod, err := c.api.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
			answers <- answer{pod, c, err}
		}()
	}
	for range far {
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
