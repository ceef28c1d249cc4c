package gce

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
)

const (
	projectPath = "/compute/v1/projects/{project}"
	zonePath    = projectPath + "/zones/{zone}"
)

func (c *Cloud) route() {
	c.mux = iaas.Controls(c)
	c.mux.Handle("GET "+iaas.ControlPath+"instances", iaas.View(c.Instances))
	c.mux.Handle("GET "+iaas.ControlPath+"firewalls", iaas.View(c.Firewalls))
	c.mux.HandleFunc("POST /token", c.grant)
	c.mux.HandleFunc("GET /oauth2/v3/certs", c.keys)
	handle(c, "instances.insert", "POST "+zonePath+"/instances", c.insert)
	handle(c, "instances.get", "GET "+zonePath+"/instances/{name}", c.get)
	handle(c, "instances.delete", "DELETE "+zonePath+"/instances/{name}", c.delete)
	handle(c, "instances.setTags", "POST "+zonePath+"/instances/{name}/setTags", c.setTags)
	handle(c, "instances.setLabels", "POST "+zonePath+"/instances/{name}/setLabels", c.setLabels)
	handle(c, "instances.aggregatedList", "GET "+projectPath+"/aggregated/instances", c.aggregatedList)
	handle(c, "zoneOperations.wait", "POST "+zonePath+"/operations/{name}/wait", c.wait)
	handle(c, "globalOperations.wait", "POST "+projectPath+"/global/operations/{name}/wait", c.wait)
	handle(c, "firewalls.insert", "POST "+projectPath+"/global/firewalls", c.insertFirewall)
	handle(c, "firewalls.get", "GET "+projectPath+"/global/firewalls/{name}", c.getFirewall)
	handle(c, "firewalls.delete", "DELETE "+projectPath+"/global/firewalls/{name}", c.deleteFirewall)
	handle(c, "firewalls.list", "GET "+projectPath+"/global/firewalls", c.listFirewalls)
	handle(c, "machineTypes.list", "GET "+zonePath+"/machineTypes", c.listMachineTypes)
	handle(c, "acceleratorTypes.list", "GET "+zonePath+"/acceleratorTypes", c.listAcceleratorTypes)
	handle(c, "subnetworks.get", "GET "+projectPath+"/regions/{region}/subnetworks/{name}", c.getSubnetwork)
	handle(c, "images.get", "GET /compute/v1/projects/{owner}/global/images/{name}", getImage)
	handle(c, "images.getFromFamily", "GET /compute/v1/projects/{owner}/global/images/family/{name}", getImage)
	handle(c, "services.skus.list", "GET /v1/services/6F81-5844-456A/skus", c.listSKUs)
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) { c.mux.ServeHTTP(w, r) }

// call is a request whose body has been read.
type call struct {
	*http.Request
	body []byte
}

// decode refuses a field that the cloud would not act on.
func decode[T any](r call) (body T, _ *failure) {
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return body, invalid("Invalid JSON payload received: %v", err)
	}
	return body, nil
}

// handle has a method run with the cloud locked, and under its faults.
func handle[T any](c *Cloud, action, pattern string, method func(call) (T, *failure)) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		injected := c.admit(action, r)
		select {
		case <-time.After(injected.delay):
		case <-c.ctx.Done():
		}
		var content []byte
		failed := injected.refusal
		if failed == nil {
			c.locked(func() {
				var reply T
				reply, failed = method(call{r, body})
				content, _ = json.Marshal(reply) // It has only strings, numbers and collections of them.
			})
		}
		if injected.lost {
			panic(http.ErrAbortHandler)
		}
		if injected.broken {
			failed = &failure{http.StatusServiceUnavailable, "backendError", "Internal error. Please try again."}
		}
		w.Header().Set("Content-Type", "application/json")
		if failed != nil {
			w.WriteHeader(failed.status)
			content = failed.json()
		}
		_, _ = w.Write(content)
	})
}

// injected holds the faults that one call gets.
type injected struct {
	delay        time.Duration
	refusal      *failure
	broken, lost bool
}

func (c *Cloud) admit(action string, r *http.Request) injected {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls[action]++
	injector := c.faults
	f := injected{lost: injector.Hits(action, injector.LostReplies), broken: injector.Hits(action, injector.ServerErrors)}
	if injector.Hits(action, injector.SlowCalls) {
		f.delay = injector.Delay.Duration
	}
	switch zone := r.PathValue("zone"); {
	case injector.BadCredentials || r.Header.Get("Authorization") != "Bearer "+accessToken:
		f.refusal = &failure{http.StatusUnauthorized, "authError", "Request had invalid authentication credentials."}
	case injector.Hits(action, injector.Throttle), action == "instances.insert" && !injector.MayLaunch(time.Now()):
		f.refusal = &failure{http.StatusForbidden, "rateLimitExceeded", "Rate Limit Exceeded"}
	case slices.Contains(injector.Denied, action), cmp.Or(r.PathValue("project"), Project) != Project:
		f.refusal = &failure{http.StatusForbidden, "forbidden", fmt.Sprintf("%s lacks the permission compute.%s", caller, action)}
	case zone != "" && zone != ZoneA && zone != ZoneB:
		f.refusal = invalid("Invalid value for field 'zone': '%s'. Unknown zone.", zone)
	}
	return f
}

type failure struct {
	status          int
	reason, message string
}

func invalid(format string, args ...any) *failure {
	return &failure{http.StatusBadRequest, "invalid", fmt.Sprintf(format, args...)}
}

func missing(name string) *failure {
	return &failure{http.StatusNotFound, "notFound", fmt.Sprintf("The resource '%s' was not found", name)}
}

func duplicate(name string) *failure {
	return &failure{http.StatusConflict, "alreadyExists", fmt.Sprintf("The resource '%s' already exists", name)}
}

func (f *failure) json() []byte {
	message, _ := json.Marshal(f.message) // A string always can be.
	return fmt.Appendf(nil, `{"error": {"code": %d, "message": %s, "errors": [{"domain": "global", "reason": %q, "message": %[2]s}]}}`, f.status, message, f.reason)
}

type list[T any] struct {
	Items []T    `json:"items,omitempty"`
	Next  string `json:"nextPageToken,omitempty"`
}

// page returns what the call's token points to. The token is a place in all, so nothing may be removed from that.
func page[T any](c *Cloud, r call, all []T, keep func(T) bool) (l list[T]) {
	from, _ := strconv.Atoi(r.FormValue("pageToken"))
	for n := max(from, 0); n < len(all); n++ {
		if keep != nil && !keep(all[n]) {
			continue
		}
		if len(l.Items) == cmp.Or(c.faults.PageSize, 500) {
			l.Next = strconv.Itoa(n)
			break
		}
		l.Items = append(l.Items, all[n])
	}
	return l
}
