package rig

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

const syncerUser = "system:serviceaccount:" + installed.Namespace + ":nested-syncer"

// The servers say what the syncer asked of them, so that it does not count for itself.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules: [{level: Metadata, users: ["` + syncerUser + `"]}]
`

// Request is one that the syncer made, whatever its outcome.
type Request struct {
	// Resource has its subresource after a slash.
	Verb, Resource, Name string
	Code                 int32
}

// Write reports whether it would change something. The lease is left out.
func (r Request) Write() bool {
	return !slices.Contains([]string{"get", "list", "watch"}, r.Verb) && r.Resource != "leases"
}

// Read reports whether it asks for what a cache could hold. What a timer asks for is left out: the lease, the probes
// of health and of the CNI, and the survey of the super cluster's addresses.
func (r Request) Read() bool {
	timed := r.Resource == "leases" || r.Resource == "servicecidrs" ||
		r.Verb == "list" && slices.Contains([]string{metav1.NamespaceSystem, metav1.NamespaceDefault, installed.Namespace}, r.Name)
	return (r.Verb == "get" || r.Verb == "list") && !timed
}

// Requests returns those that the planes have had since the last call.
func Requests(planes ...*Plane) (all []Request, err error) {
	for _, p := range planes {
		log, err := os.Open(p.auditLog())
		if err != nil {
			return nil, err
		}
		requests, err := p.readOn(log)
		if err = errors.Join(err, log.Close()); err != nil {
			return nil, err
		}
		all = append(all, requests...)
	}
	return all, nil
}

func (p *Plane) readOn(log *os.File) (requests []Request, err error) {
	start, err := log.Seek(p.audited, io.SeekStart)
	for lines := json.NewDecoder(log); err == nil; {
		var event auditv1.Event
		if err = lines.Decode(&event); err != nil {
			break
		}
		p.audited = start + lines.InputOffset()
		if ref := event.ObjectRef; ref != nil && event.ResponseStatus != nil {
			request := Request{event.Verb, strings.TrimSuffix(ref.Resource+"/"+ref.Subresource, "/"), ref.Name, event.ResponseStatus.Code}
			if request.Name == "" {
				request.Name = ref.Namespace
			}
			requests = append(requests, request)
		}
	}
	// A line that is still being written is read the next time.
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return requests, err
}
