package gce

import (
	"context"
	"os"
	"path"
	"time"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"
)

// await returns the operation once it is done, which does not mean that it worked.
func (p *provider) await(ctx context.Context, op *compute.Operation) (_ *compute.Operation, err error) {
	for pause := time.Duration(0); op.Status != "DONE"; pause = min(2*pause+50*time.Millisecond, 2*time.Second) {
		// Google may answer a wait at once.
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		var now *compute.Operation
		if op.Zone != "" {
			now, err = p.compute.ZoneOperations.Wait(p.spec.Project, path.Base(op.Zone), op.Name).Context(ctx).Do()
		} else {
			now, err = p.compute.GlobalOperations.Wait(p.spec.Project, op.Name).Context(ctx).Do()
		}
		switch {
		case err == nil:
			op = now
		// A wait may last two minutes, which is longer than a call is given.
		case !os.IsTimeout(err) || ctx.Err() != nil:
			return nil, p.explain(ctx, "operations.wait", err)
		}
	}
	return op, nil
}

// failure returns the error of an operation that is done, in the form of a call's.
func failure(op *compute.Operation) error {
	if op.Error == nil || len(op.Error.Errors) == 0 {
		return nil
	}
	first := op.Error.Errors[0]
	return &googleapi.Error{Code: int(op.HttpErrorStatusCode), Message: first.Message, Errors: []googleapi.ErrorItem{{Reason: first.Code}}}
}

// complete makes a call, waits for its operation, and returns the operation's error.
func (p *provider) complete(ctx context.Context, method string, call func(...googleapi.CallOption) (*compute.Operation, error)) error {
	op, err := call()
	if err != nil {
		return p.explain(ctx, method, err)
	}
	if op, err = p.await(ctx, op); err != nil {
		return err
	}
	return p.explain(ctx, method, failure(op))
}
