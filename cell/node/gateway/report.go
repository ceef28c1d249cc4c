package gateway

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
)

func (c *Connection) report(ctx context.Context, body []byte) (runtime.Object, error) {
	report, err := decode[link.Report](body)
	if err != nil {
		return nil, err
	}
	if !report.ReclaimTime.IsZero() || c.warm() {
		err = retry.RetryOnConflict(retry.DefaultRetry, func() error { return c.storeReport(ctx, report) })
	}
	if err == nil && report.Denied > 0 {
		deniedRequests.Add(float64(min(report.Denied, 1000)))
	}
	return &metav1.Status{Status: metav1.StatusSuccess}, err
}

// storeReport writes a report to the Cell's status.
func (c *Connection) storeReport(ctx context.Context, report link.Report) error {
	var cell infrav1.Cell
	if err := c.gateway.Live.Get(ctx, client.ObjectKey{Name: c.cell}, &cell); err != nil {
		return err
	}
	if cell.Status.ClaimedBy != "" {
		// The agent retries, and by then the VM belongs to the pod's Cell.
		return apierrors.NewServiceUnavailable("the cell is being given a pod")
	}
	before, status := cell.Status, &cell.Status
	if status.ReclaimTime == nil && !report.ReclaimTime.IsZero() {
		status.ReclaimTime = &metav1.Time{Time: report.ReclaimTime}
	}
	if warming := c.warm() && status.State == infrav1.CellBooting; warming && report.Warm {
		status.State, status.Message = infrav1.CellWarm, ""
	} else if warming && report.Problem != "" {
		status.Message = text.Clip(report.Problem, 1000)
	}
	if equality.Semantic.DeepEqual(before, cell.Status) {
		return nil
	}
	return c.gateway.Client.Status().Update(ctx, &cell)
}
