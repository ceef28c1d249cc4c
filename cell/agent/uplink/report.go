package uplink

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

const reportTimeout = 10 * time.Second

// Reporter sends the cell node what has changed since the last report that it accepted.
type Reporter struct {
	Node http.RoundTripper
	// accepted is the total of the reports that the cell node has accepted.
	accepted link.Report
}

// Report takes the time of the cloud's notice, or zero, and the count of all denied requests. It sends whatever the
// node has not accepted yet.
func (r *Reporter) Report(ctx context.Context, reclaim time.Time, denied int64) error {
	if denied == r.accepted.Denied && (reclaim.IsZero() || reclaim.Equal(r.accepted.ReclaimTime)) {
		return nil
	}
	err := Send(ctx, r.Node, link.Report{ReclaimTime: reclaim, Denied: denied - r.accepted.Denied})
	if err == nil {
		r.accepted = link.Report{ReclaimTime: reclaim, Denied: denied}
	}
	return err
}

// Send sends one report, without retrying.
func Send(ctx context.Context, node http.RoundTripper, report link.Report) error {
	body, err := json.Marshal(report)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, link.URL+link.ReportPath, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Transport: node, Timeout: reportTimeout}).Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the node answered %s", response.Status)
	}
	return nil
}
