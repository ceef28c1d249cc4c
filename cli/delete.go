package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type deleteOptions struct {
	ignoreNotFound bool
	wait           waitOptions
}

func (a *app) deleteCommand() *cobra.Command {
	var o deleteOptions
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a tenant with its pods and, unless they are retained, its volumes and data",
		Example: "  kubectl nested delete team-a --wait",
		Args:    oneName,
		RunE:    func(cmd *cobra.Command, args []string) error { return a.delete(cmd.Context(), args[0], o) },
	}
	cmd.Flags().BoolVar(&o.ignoreNotFound, "ignore-not-found", false, "Succeed if there is no such tenant.")
	o.wait.addFlags(cmd.Flags(), "Return when the tenant and all that it had are gone.")
	a.dryRun.addFlag(cmd.Flags())
	return cmd
}

func (a *app) delete(ctx context.Context, name string, o deleteOptions) error {
	if err := o.wait.validate(); err != nil {
		return err
	}
	key, err := a.key(name)
	if err != nil {
		return err
	}
	super, err := a.connect()
	if err != nil {
		return err
	}
	t, err := readTenant(ctx, super, key)
	if err != nil {
		return err
	}
	doomed := slices.DeleteFunc(t.parts(), func(p part) bool {
		owner := owningCluster(p)
		return !p.exists() || (owner != "" && owner != name)
	})
	if len(doomed) == 0 {
		if o.ignoreNotFound {
			return nil
		}
		return notFound(key)
	}
	for _, p := range slices.Backward(doomed) {
		// Cluster API deletes in its own order what it has taken up. What it has not would stay for ever.
		if t.exists() && owningCluster(p) == name {
			continue
		}
		if err := super.Delete(ctx, p.object, client.Preconditions{UID: new(p.GetUID())}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if a.waits(o.wait) {
		err := a.await(ctx, fmt.Sprintf("tenant %q to be gone", name), o.wait.timeout, func(ctx context.Context) (outlook, error) {
			return remains(ctx, super, doomed)
		})
		if err != nil {
			return err
		}
	}
	return a.announce(fmt.Sprintf("tenant %q deleted", name))
}

// remains says which of the parts are left. Their finalizers hold them until all else that the tenant had is gone.
func remains(ctx context.Context, super client.Reader, doomed []part) (outlook, error) {
	var now outlook
	var live tenant
	var untouched string
	for _, p := range live.parts() {
		i := slices.IndexFunc(doomed, func(d part) bool { return d.kind == p.kind })
		if i < 0 {
			continue
		}
		if err := super.Get(ctx, client.ObjectKeyFromObject(doomed[i]), p.object); client.IgnoreNotFound(err) != nil {
			return outlook{}, err
		}
		// Another UID is a new tenant under the same name.
		if p.GetUID() != doomed[i].GetUID() {
			now.lines = append(now.lines, p.kind+": gone")
			continue
		}
		if p.GetDeletionTimestamp() == nil {
			untouched = cmp.Or(untouched, p.kind+": Cluster API has not begun to delete it")
			continue
		}
		line := p.kind + ": " + heldBy(p)
		now.lines, now.obstacle = append(now.lines, line), cmp.Or(now.obstacle, line)
	}
	now.obstacle = cmp.Or(now.obstacle, untouched)
	return now, nil
}

// heldBy says what a part that is being deleted waits for.
func heldBy(p part) string {
	for _, c := range p.GetConditions() {
		deleting := c.Reason == clusterv1.DeletingReason || (c.Type == clusterv1.DeletingCondition && c.Status == metav1.ConditionTrue)
		if deleting && c.Message != "" {
			return stage{Condition: c}.message()
		}
	}
	return "held by " + strings.Join(p.GetFinalizers(), ", ")
}
