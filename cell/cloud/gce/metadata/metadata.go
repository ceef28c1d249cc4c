// Package metadata reads GCE's metadata server. It is apart from its parent to keep the agent small.
package metadata

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

// Audience is whom a cell's identity token is for.
const Audience = "nested-cell-node"

const (
	// hostVariable is the one that Google's own libraries read.
	hostVariable = "GCE_METADATA_HOST"
	defaultHost  = "169.254.169.254"
	// notice is GCE's 30 seconds, less the time for which it may have gone unseen.
	notice = 25 * time.Second
)

type server struct {
	client *http.Client
	base   *url.URL
	// reclaim is kept, as the server says that there is a notice and not since when.
	reclaim atomic.Pointer[time.Time]
}

// New returns a client that never goes through a proxy. It calls nothing yet.
func New() (cloud.Metadata, error) {
	host := cmp.Or(os.Getenv(hostVariable), defaultHost)
	base, err := url.Parse("http://" + host + "/computeMetadata/v1/instance/")
	if err != nil || base.Host != host {
		return nil, fmt.Errorf("%s is not HOST or HOST:PORT: %q", hostVariable, host)
	}
	return &server{base: base, client: &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{IdleConnTimeout: time.Minute}}}, nil
}

// Host returns the address with no port.
func (s *server) Host() string { return s.base.Hostname() }

func (s *server) Identity(ctx context.Context) ([]byte, error) {
	token, err := s.get(ctx, "service-accounts/default/identity?format=full&audience="+Audience)
	if err != nil {
		return nil, fmt.Errorf("read the identity token: %w", err)
	}
	return token, nil
}

func (s *server) ReclaimTime(ctx context.Context) (time.Time, error) {
	preempted, err := s.get(ctx, "preempted")
	if err != nil {
		return time.Time{}, fmt.Errorf("read the spot notice: %w", err)
	}
	if string(preempted) != "TRUE" {
		return time.Time{}, nil
	}
	s.reclaim.CompareAndSwap(nil, new(time.Now().Add(notice)))
	return *s.reclaim.Load(), nil
}

func (s *server) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.base.String()+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Metadata-Flavor", "Google")
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the metadata server answered %s", response.Status)
	}
	return io.ReadAll(response.Body)
}
