// Package pool creates and deletes warm Cells to match each CellClass's spec.warm. Package lifecycle launches their VMs
// and gives them to pods.
package pool

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// Reconciler reconciles the warm pools of a CellClass.
type Reconciler struct {
	// Client reads from the cache, and Live does not.
	Client client.Client
	Live   client.Reader
}

// SetupWithManager starts the controller.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("pool").
		For(&infrav1.CellClass{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&infrav1.Cell{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []ctrl.Request {
			if spec := obj.(*infrav1.Cell).Spec; spec.Warm != nil {
				return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: spec.Class}}}
			}
			return nil
		})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
		Complete(r)
}

// Revision returns a digest of the settings that a warm VM is launched with. A warm Cell with any other revision is
// outdated.
func Revision(class *infrav1.CellClass, shape infrav1.WarmShape) string {
	spec := class.Spec
	spec.Limits, spec.BootTimeoutSeconds, spec.Warm = infrav1.CellLimits{}, 0, []infrav1.WarmPool{{WarmShape: shape}}
	content, _ := json.Marshal(spec) // The API server sent it as JSON.
	return fmt.Sprintf("%.10x", sha256.Sum256(append(content, class.UID...)))
}

// Unclaimed reports whether a Cell is warm, is not being deleted, and has not been claimed by a pod.
func Unclaimed(cell *infrav1.Cell) bool {
	return cell.Spec.Warm != nil && cell.Status.ClaimedBy == "" && cell.DeletionTimestamp == nil
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	class := &infrav1.CellClass{}
	if err := r.Client.Get(ctx, req.NamespacedName, class); err != nil || class.DeletionTimestamp != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	cached, err := index.Cells(ctx, r.Client, class.Name)
	if missing, surplus := compare(class, cached); err != nil || len(missing)+len(surplus) == 0 {
		return ctrl.Result{}, err
	}
	// List live, because the cache may not show the Cells that were just created.
	var cells infrav1.CellList
	if err := r.Live.List(ctx, &cells, client.HasLabels{keys.CellPool}); err != nil {
		return ctrl.Result{}, err
	}
	missing, surplus := compare(class, cells.Items)
	var failures []error
	for _, cell := range surplus {
		// This fails if a pod has claimed it meanwhile.
		err := r.Client.Delete(ctx, cell, client.Preconditions{UID: &cell.UID, ResourceVersion: &cell.ResourceVersion})
		failures = append(failures, client.IgnoreNotFound(err))
	}
	for _, shape := range missing {
		failures = append(failures, r.Client.Create(ctx, &infrav1.Cell{
			ObjectMeta: metav1.ObjectMeta{
				Name: "warm-" + string(uuid.NewUUID()), Labels: map[string]string{keys.CellPool: Revision(class, shape)}, Finalizers: []string{keys.CellFinalizer},
			},
			Spec: infrav1.CellSpec{Class: class.Name, Warm: &shape},
		}))
	}
	return ctrl.Result{}, errors.Join(failures...)
}

// compare returns the shapes that the class's pools lack, and the Cells that they do not need.
func compare(class *infrav1.CellClass, cells []infrav1.Cell) (missing []infrav1.WarmShape, surplus []*infrav1.Cell) {
	for i := range cells {
		if Unclaimed(&cells[i]) && cells[i].Spec.Class == class.Name {
			surplus = append(surplus, &cells[i])
		}
	}
	// Those that are furthest along are kept.
	progress := map[infrav1.CellState]int{infrav1.CellWarm: 2, infrav1.CellBooting: 1}
	slices.SortStableFunc(surplus, func(a, b *infrav1.Cell) int { return cmp.Compare(progress[b.Status.State], progress[a.Status.State]) })
	for _, pool := range class.Spec.Warm {
		revision := Revision(class, pool.WarmShape)
		for range pool.Count {
			if i := slices.IndexFunc(surplus, func(cell *infrav1.Cell) bool { return cell.Labels[keys.CellPool] == revision }); i >= 0 {
				surplus = slices.Delete(surplus, i, i+1)
			} else {
				missing = append(missing, pool.WarmShape)
			}
		}
	}
	return missing, surplus
}
