package taskpod

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
)

const (
	dialTimeout = 2 * time.Second
	maxReply    = 16 << 20
)

// Ask gets a reply in JSON from an agent's pod. Every agent's certificate names localhost.
func Ask[T any](ctx context.Context, config *tls.Config, pod *corev1.Pod, path string) (T, error) {
	var reply T
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(workload.AgentPort))+path, nil)
	if err != nil {
		return reply, err
	}
	config = config.Clone()
	config.ServerName = "localhost"
	transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return reply, fmt.Errorf("the manager cannot reach the pod %s: %w", pod.Name, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("the pod %s answers %s", pod.Name, response.Status)
	}
	return reply, json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&reply)
}
