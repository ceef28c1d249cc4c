package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// tenantPatience bounds each request to a tenant, whose API server may hang.
const tenantPatience = 15 * time.Second

func (a *app) whyCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:   "why NAME [NAMESPACE/]POD",
		Short: "Show how far a tenant's pod has come, and what holds it",
		Example: `  # The pod web-0 in the namespace shop of the tenant team-a
  kubectl nested why team-a shop/web-0`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usageError(cmd, fmt.Errorf("a tenant's NAME and a POD are required, got %d arguments", len(args)))
			}
			return oneName(cmd, args[:1])
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			pod := client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: args[1]}
			if namespace, name, qualified := strings.Cut(args[1], "/"); qualified {
				pod = client.ObjectKey{Namespace: namespace, Name: name}
			}
			if len(validation.IsDNS1123Label(pod.Namespace))+len(validation.IsDNS1123Subdomain(pod.Name)) > 0 {
				return usageError(cmd, fmt.Errorf("%q is neither POD nor NAMESPACE/POD", args[1]))
			}
			return a.why(cmd.Context(), args[0], pod, f)
		},
	}
	f.addFlag(cmd.Flags())
	return cmd
}

func (a *app) why(ctx context.Context, name string, pod client.ObjectKey, f format) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	super, t, err := a.openTenant(ctx, name)
	if err != nil {
		return err
	}
	j := &journey{tenant: t}
	if !t.asleep() {
		if j.unread = a.readOriginal(ctx, super, j, pod); apierrors.IsNotFound(j.unread) {
			return fmt.Errorf("%w in namespace %q of tenant %q", j.unread, pod.Namespace, name)
		}
	}
	if j.unread != nil && t.ready() {
		return fmt.Errorf("reading the pod from tenant %q: %w", name, j.unread)
	}
	if j.original != nil {
		if err := j.readBelow(ctx, super); err != nil {
			return err
		}
	}
	steps, rows := j.steps(), [][]string{{"STEP", "STATE", "DETAIL"}}
	for _, s := range steps {
		rows = append(rows, []string{s.Name, string(s.State), s.Detail})
	}
	return show(a.Out, f, steps, rows)
}

func (a *app) readOriginal(ctx context.Context, super client.Client, j *journey, key client.ObjectKey) error {
	config, err := a.reach(ctx, super, j.tenant.key())
	if err != nil {
		return err
	}
	config.Timeout = tenantPatience
	above, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	pod := &corev1.Pod{}
	if err := above.Get(ctx, key, pod); err != nil {
		return err
	}
	j.original = pod
	j.warningAbove, err = lastWarning(ctx, above, pod)
	return err
}

func (j *journey) readBelow(ctx context.Context, super client.Reader) (err error) {
	if j.target() != "" {
		j.below, j.warningBelow = j.original, j.warningAbove
		return nil
	}
	share, pod := &j.tenant.share, &corev1.Pod{}
	namespace := mapping.Tenant{Name: share.Name, ID: share.Spec.TenantID}.Namespace(j.original.Namespace)
	if err := super.Get(ctx, client.ObjectKey{Namespace: namespace, Name: j.original.Name}, pod); err != nil {
		return client.IgnoreNotFound(err)
	}
	if pod.Annotations[keys.UID] != string(j.original.UID) {
		j.predecessor = true
		return nil
	}
	j.below = pod
	if j.warningBelow, err = lastWarning(ctx, super, pod); err != nil || pod.Spec.NodeName != names.CellNode {
		return err
	}
	j.cell = &infrav1.Cell{}
	return client.IgnoreNotFound(super.Get(ctx, client.ObjectKey{Name: string(pod.UID)}, j.cell))
}

func lastWarning(ctx context.Context, cluster client.Reader, pod *corev1.Pod) (string, error) {
	var events corev1.EventList
	about := client.MatchingFields{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning}
	if err := cluster.List(ctx, &events, client.InNamespace(pod.Namespace), about); err != nil || len(events.Items) == 0 {
		return "", err
	}
	last := slices.MaxFunc(events.Items, func(x, y corev1.Event) int { return lastSeen(&x).Compare(lastSeen(&y)) })
	return because(last.Reason, last.Message), nil
}

func lastSeen(e *corev1.Event) time.Time {
	switch {
	case e.Series != nil:
		return e.Series.LastObservedTime.Time
	case e.LastTimestamp.IsZero():
		return e.EventTime.Time
	}
	return e.LastTimestamp.Time
}
