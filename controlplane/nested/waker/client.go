package waker

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// ManagerPort is where the waker takes the manager's calls.
	ManagerPort = 9443
	// MaxWait bounds Request.Wait.
	MaxWait = 30 * time.Second

	connectTimeout = 5 * time.Second
	maxReply       = 4 << 10
)

// Phase is what a tenant's API server is doing.
type Phase string

// The phases.
const (
	Asleep   Phase = "Asleep"
	Starting Phase = "Starting"
	Serving  Phase = "Serving"
)

// Tenant is all that the waker knows of a tenant.
type Tenant struct {
	// UID is that of the control plane.
	UID   types.UID `json:"uid"`
	Port  int32     `json:"port"`
	Phase Phase     `json:"phase"`
	// Files are those of the Secret that the manager keeps for the waker. The only private key is a serving certificate's.
	Files map[string][]byte `json:"files"`
}

// Request has the waker serve a tenant for the next minutes.
type Request struct {
	Tenant Tenant `json:"tenant"`
	// Wait is how long the answer is delayed, unless the tenant is wanted sooner.
	Wait time.Duration `json:"wait"`
}

// State is what the waker has seen of a tenant.
type State struct {
	// Wanted means that a client is waiting for the sleeping tenant to wake.
	Wanted bool `json:"wanted"`
	// Idle is how long no user outside the tenant has made a request.
	Idle time.Duration `json:"idle"`
	// IdleWithPods also counts the requests of the tenant's own pods.
	IdleWithPods time.Duration `json:"idleWithPods"`
	// Watched is how long the waker has served the tenant. It knows nothing of a stream that was opened earlier.
	Watched time.Duration `json:"watched"`
}

// DialFunc opens a network connection.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Client makes the manager's calls. Those of all tenants share a few connections.
type Client struct{ transport *http.Transport }

// NewClient returns a client that calls config for each connection.
func NewClient(dial DialFunc, config func(context.Context) (*tls.Config, error)) Client {
	return Client{&http.Transport{
		ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute, HTTP2: &http.HTTP2Config{SendPingTimeout: MaxWait},
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, connectTimeout)
			defer cancel()
			c, err := config(ctx)
			if err != nil {
				return nil, err
			}
			c.NextProtos = []string{"h2"}
			plain, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			conn := tls.Client(plain, c)
			if err := conn.HandshakeContext(ctx); err != nil {
				_ = plain.Close()
				return nil, err
			}
			return conn, nil
		},
	}}
}

// Call sends a request to the waker at an IP address.
func (c Client) Call(ctx context.Context, ip string, request Request) (State, error) {
	var state State
	ctx, cancel := context.WithTimeout(ctx, request.Wait+2*connectTimeout)
	defer cancel()
	body, err := json.Marshal(request)
	if err != nil {
		return state, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+net.JoinHostPort(ip, strconv.Itoa(ManagerPort)), bytes.NewReader(body))
	if err != nil {
		return state, err
	}
	response, err := c.transport.RoundTrip(post)
	if err != nil {
		return state, fmt.Errorf("the manager cannot reach the waker: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil {
		return state, fmt.Errorf("reading the waker's answer: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		return state, fmt.Errorf("the waker answers %s: %s", response.Status, bytes.TrimSpace(reply))
	}
	err = json.Unmarshal(reply, &state)
	return state, err
}
