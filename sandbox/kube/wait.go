package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	poll = 200 * time.Millisecond
	// waitTimeout allows for a small machine that is compiling meanwhile.
	waitTimeout = 5 * time.Minute
)

// permanentError marks a failure that waiting will not fix.
type permanentError struct{ error }

// Until calls check until it succeeds. If it gives up, its error has the last failure.
func Until(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	var last error
	for {
		err := check(ctx)
		if err == nil || errors.As(err, &permanentError{}) {
			return err
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s: %w", what, last)
		case <-time.After(poll):
		}
	}
}

// APIServerReady returns why the API server is not ready, if it is not.
func (c *Client) APIServerReady(ctx context.Context) error {
	return c.typed.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Timeout(10 * time.Second).Do(ctx).Error()
}

// WaitForAPIServer returns when the API server is ready.
func (c *Client) WaitForAPIServer(ctx context.Context) error {
	return Until(ctx, "the API server", c.APIServerReady)
}

// NodeReady reports whether the node's kubelet says that it can run pods.
func NodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// WaitForNode returns when the node is ready and the scheduler may use it.
func (c *Client) WaitForNode(ctx context.Context, name string) error {
	return Until(ctx, "node "+name, func(ctx context.Context) error {
		node := &corev1.Node{}
		if err := c.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
			return err
		}
		tainted := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
		if !NodeReady(node) || tainted {
			return errors.New("it is not ready")
		}
		return nil
	})
}

// WaitForDefaultAccount returns when a pod can be created in the default namespace.
func (c *Client) WaitForDefaultAccount(ctx context.Context) error {
	return Until(ctx, "the default ServiceAccount", func(ctx context.Context) error {
		return c.Get(ctx, client.ObjectKey{Namespace: "default", Name: "default"}, &corev1.ServiceAccount{})
	})
}

// WaitForNodeAddress returns when the node has registered itself.
func (c *Client) WaitForNodeAddress(ctx context.Context, name string) error {
	return Until(ctx, "node "+name+" to register", func(ctx context.Context) error {
		node, err := c.typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil && len(node.Status.Addresses) == 0 {
			return errors.New("it has no address")
		}
		return err
	})
}
