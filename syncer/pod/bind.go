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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/token"
)

// admissionFailure matches the errors of webhooks and admission policies. Their codes cannot tell: a webhook that is
// down gives the same as an etcd that is, and one that denies may choose any.
var admissionFailure = regexp.MustCompile(`failed calling webhook|denied (the )?request`)

// bindPatience is how long a copy that is not held may run while the tenant has yet to answer its binding.
// It is longer than a webhook's default timeout, so that an API server which is only busy stops no pod.
const bindPatience = 15 * time.Second

// bind gives the tenant's pod the node of its copy, and lets a held copy start.
func bind(ctx context.Context, t *engine.Tenant, original, below *corev1.Pod) error {
	stops := metav1.HasAnnotation(below.ObjectMeta, keys.StopIfUnbound)
	if stops && refused(original) {
		// It is being withdrawn. A binding would clear the refusal, and the deletion would then look like an eviction.
		return deleteCopy(ctx, t, below, 1)
	}
	if below.DeletionTimestamp == nil {
		switch err := recheckClaims(ctx, t, original); {
		case engine.Refused(err):
			return withdraw(ctx, t, original, below, err)
		case err != nil:
			return err
		}
	}
	name := t.NodeName(below.Spec.NodeName)
	err := postBinding(ctx, t, original, name, stops)
	if err != nil {
		err = fmt.Errorf("binding the pod to the node %q: %w", name, err)
		if admissionFailure.MatchString(err.Error()) {
			err = policy.Refusal(err.Error())
		}
	}
	switch {
	case engine.Refused(err) && stops:
		// Nothing keeps this copy from starting. The next is held.
		return withdraw(ctx, t, original, below, err)
	case engine.Refused(err):
		return errors.Join(resources.Pods.Report(ctx, t, original, err), showRefusal(ctx, t, original, err))
	case err != nil || below.DeletionTimestamp != nil:
		return err
	}
	// The kubelet is already looking for them, and backs off.
	return t.Sync(ctx, token.Key(original))
}

func postBinding(ctx context.Context, t *engine.Tenant, original *corev1.Pod, nodeName string, running bool) error {
	// Pod GC deletes a pod whose node it cannot find.
	if _, ok := node.Nodes.In(t.Above).Get("", nodeName); !ok {
		if err := t.Sync(ctx, node.Nodes.Key("", nodeName)); err != nil {
			return err
		}
	}
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: original.Namespace, Name: original.Name, UID: original.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
	}
	if running {
		return postPromptly(ctx, t, original, binding)
	}
	return resources.Pods.In(t.Above).PostOnce(ctx, original, "binding", binding)
}

// postPromptly takes no answer for a refusal, as a webhook that hangs can outlast the whole reconcile.
func postPromptly(ctx context.Context, t *engine.Tenant, original *corev1.Pod, binding *corev1.Binding) error {
	// So a binding that lands late and the write that shows the refusal cannot both succeed.
	binding.ResourceVersion = original.ResourceVersion
	prompt, cancel := context.WithTimeout(ctx, bindPatience)
	defer cancel()
	err := resources.Pods.In(t.Above).PostOnce(prompt, original, "binding", binding)
	if err != nil && prompt.Err() != nil && ctx.Err() == nil {
		return policy.Refuse("the API server or one of its admission webhooks gave no answer in %s", bindPatience)
	}
	return err
}
