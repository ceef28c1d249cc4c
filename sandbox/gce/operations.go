package gce

import (
	"crypto/rand"
	"strings"
)

type operation struct {
	Name       string          `json:"name"`
	Zone       string          `json:"zone,omitempty"`
	Status     string          `json:"status"`
	HTTPStatus int             `json:"httpErrorStatusCode,omitempty"`
	Error      *operationError `json:"error,omitempty"`
	waited     bool
}

type operationError struct {
	Errors []operationFault `json:"errors"`
}

type operationFault struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// begin records what became of a call. The caller learns that only by waiting.
func (c *Cloud) begin(r call, failed *failure) operation {
	op := &operation{Name: "operation-" + strings.ToLower(rand.Text()), Status: "DONE"}
	if zone := r.PathValue("zone"); zone != "" {
		op.Zone = root + "/zones/" + zone
	}
	if failed != nil {
		op.HTTPStatus, op.Error = failed.status, &operationError{[]operationFault{{failed.reason, failed.message}}}
	}
	c.operations[op.Name] = op
	if id := r.FormValue("requestId"); id != "" {
		c.byRequest[id] = op
	}
	return op.running()
}

func (o *operation) running() operation {
	return operation{Name: o.Name, Zone: o.Zone, Status: "RUNNING"}
}

// wait returns early the first time, as GCE's may.
func (c *Cloud) wait(r call) (operation, *failure) {
	op := c.operations[r.PathValue("name")]
	if op == nil || strings.TrimPrefix(op.Zone, root+"/zones/") != r.PathValue("zone") {
		return operation{}, missing(r.URL.Path)
	}
	if !op.waited {
		op.waited = true
		return op.running(), nil
	}
	return *op, nil
}
