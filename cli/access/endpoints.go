package access

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const probeTimeout = 3 * time.Second

// FindEndpoint probes all of the API server's URLs at once, and returns the best one that answers from this machine. If
// none answers, it returns "" and the failure of each.
func (s *APIServer) FindEndpoint(ctx context.Context) (endpoint string, failures []string) {
	cluster := CurrentCluster(s.Kubeconfig)
	// An exposed endpoint is preferred, because a kubeconfig with it also works for other people.
	candidates := append(exposedEndpoints(s.Tenant), directEndpoints(cluster.Server, s.Service)...)

	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	results := make([]chan error, len(candidates))
	for i, candidate := range candidates {
		results[i] = make(chan error, 1)
		go func() { results[i] <- probe(ctx, cluster, candidate, s.connector.Dial) }()
	}
	for i, candidate := range candidates {
		err := <-results[i]
		if err == nil {
			return candidate, nil
		}
		failures = append(failures, fmt.Sprintf("%s: %v", candidate, err))
	}
	return "", failures
}

// exposedEndpoints returns the URLs that result from the control plane's spec.expose.
func exposedEndpoints(t *tenant.Tenant) []string {
	var urls []string
	for _, endpoint := range t.ControlPlane.Status.Endpoints {
		urls = append(urls, endpoint.URL)
	}
	return urls
}

// directEndpoints returns the kubeconfig's URL, followed by those of the Service, which may be nil.
func directEndpoints(kubeconfigServer string, service *corev1.Service) []string {
	all := []string{kubeconfigServer}
	if service == nil {
		return all
	}
	add := func(endpoint string) {
		if endpoint != "" && !slices.Contains(all, endpoint) {
			all = append(all, endpoint)
		}
	}
	for endpoint := range strings.SplitSeq(service.Annotations[keys.AlternateEndpoints], ",") {
		add(strings.TrimSpace(endpoint))
	}
	if net.ParseIP(service.Spec.ClusterIP) != nil {
		add("https://" + net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(ServicePort)))
	}
	return all
}

// probe succeeds on any answer from a server whose certificate the tenant's CA has signed. It presents no credentials, so
// it runs no program and reads no file that the kubeconfig names.
func probe(ctx context.Context, cluster *api.Cluster, endpoint string, dial DialFunc) error {
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Scheme != "https" || parsed.Host == "" {
		return errors.New("not an https URL")
	}
	config := &rest.Config{
		Dial:            dial,
		TLSClientConfig: rest.TLSClientConfig{CAData: cluster.CertificateAuthorityData, ServerName: cluster.TLSServerName},
	}
	if cluster.ProxyURL != "" {
		config.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(cluster.ProxyURL) }
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, parsed.JoinPath("version").String(), nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer in %s", probeTimeout)
	}
	if err != nil {
		return err
	}
	return response.Body.Close()
}
