package pod

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/token"
)

// admissionFailure matches the errors of webhooks and admission policies. Their codes cannot tell: a webhook that is
// down gives the same as an etcd that is, and one that denies may choose any.
var admissionFailure = regexp.MustCompile(`failed calling webhook|denied (the )?request`)

// bindTimeout is how long a copy that is not held may run while the tenant has yet to answer its binding.
// It is longer than a webhook's default timeout, so that an API server which is only busy stops no pod.
const bindTimeout = 15 * time.Second

// bind gives the tenant's pod the node of its copy, and lets a held copy start.
func bind(ctx context.Context, s *engine.Session, original, copied *corev1.Pod) error {
	stops := metav1.HasAnnotation(copied.ObjectMeta, keys.StopIfUnbound)
	if stops && refused(original) {
		// The copy is being withdrawn. A binding would clear the refusal, and the deletion would then look like an eviction.
		return deleteCopy(ctx, s, copied, 1)
	}
	if copied.DeletionTimestamp == nil {
		switch err := recheckClaims(ctx, s, original); {
		case engine.Refused(err):
			return withdraw(ctx, s, original, copied, err)
		case err != nil:
			return err
		}
	}
	name := s.NodeName(copied.Spec.NodeName)
	err := postBinding(ctx, s, original, name, stops)
	if err != nil {
		err = fmt.Errorf("binding the pod to the node %q: %w", name, err)
		if admissionFailure.MatchString(err.Error()) {
			err = policy.Refusal(err.Error())
		}
	}
	switch {
	case engine.Refused(err) && stops:
		// Nothing keeps this copy from starting. The next copy will be held.
		return withdraw(ctx, s, original, copied, err)
	case engine.Refused(err):
		return errors.Join(resources.Pods.Report(ctx, s, original, err), showRefusal(ctx, s, original, err))
	case err != nil || copied.DeletionTimestamp != nil:
		return err
	}
	// The kubelet is already looking for the token Secret, and backs off.
	return s.Sync(ctx, token.Key(original))
}

func postBinding(ctx context.Context, s *engine.Session, original *corev1.Pod, nodeName string, running bool) error {
	// Pod GC deletes a pod whose node it cannot find.
	if _, ok := node.Nodes.In(s.Tenant).Get("", nodeName); !ok {
		if err := s.Sync(ctx, node.Nodes.Key("", nodeName)); err != nil {
			return err
		}
	}
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: original.Namespace, Name: original.Name, UID: original.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
	}
	if running {
		return postWithTimeout(ctx, s, original, binding)
	}
	return resources.Pods.In(s.Tenant).PostOnce(ctx, original, "binding", binding)
}

// postWithTimeout treats a missing answer as a refusal, because a webhook that hangs can outlast the whole reconcile.
func postWithTimeout(ctx context.Context, s *engine.Session, original *corev1.Pod, binding *corev1.Binding) error {
	// With this precondition, a binding that lands late and the write that shows the refusal cannot both succeed.
	binding.ResourceVersion = original.ResourceVersion
	prompt, cancel := context.WithTimeout(ctx, bindTimeout)
	defer cancel()
	err := resources.Pods.In(s.Tenant).PostOnce(prompt, original, "binding", binding)
	if err != nil && prompt.Err() != nil && ctx.Err() == nil {
		return policy.Refuse("the API server or one of its admission webhooks gave no answer in %s", bindTimeout)
	}
	return err
}
