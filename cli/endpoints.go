package cli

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
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

const (
	usersPort    = 6443
	probeTimeout = 3 * time.Second
)

// usersService returns the Service through which users reach a tenant's API server, or nil if there is none.
func usersService(ctx context.Context, super client.Reader, key client.ObjectKey) (*corev1.Service, error) {
	var list corev1.ServiceList
	labels := client.MatchingLabels{keys.Component: names.APIServer, clusterv1.ClusterNameLabel: key.Name}
	if err := super.List(ctx, &list, client.InNamespace(key.Namespace), labels); err != nil {
		return nil, err
	}
	for i, service := range list.Items {
		if slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == usersPort }) {
			return &list.Items[i], nil
		}
	}
	return nil, nil
}

// exposed returns the URLs that spec.expose has led to. They come first, as a kubeconfig with one also works for others.
func exposed(ctx context.Context, super client.Reader, key client.ObjectKey) []string {
	t, err := readTenant(ctx, super, key)
	if err != nil {
		return nil // Whoever may read only the Secret has its own endpoint.
	}
	var urls []string
	for _, endpoint := range t.controlPlane.Status.Endpoints {
		urls = append(urls, endpoint.URL)
	}
	return urls
}

// endpoints returns the URLs that may lead to the API server, best first.
func endpoints(own string, service *corev1.Service) []string {
	all := []string{own}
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
		add("https://" + net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(usersPort)))
	}
	return all
}

// firstToAnswer probes all endpoints at once. It returns the first in their order that answers, or why each did not.
func (a *app) firstToAnswer(ctx context.Context, cluster *api.Cluster, endpoints []string) (string, []string) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	results := make([]chan error, len(endpoints))
	for i, endpoint := range endpoints {
		results[i] = make(chan error, 1)
		go func() { results[i] <- a.probe(ctx, cluster, endpoint) }()
	}
	var failures []string
	for i, endpoint := range endpoints {
		err := <-results[i]
		if err == nil {
			return endpoint, nil
		}
		failures = append(failures, fmt.Sprintf("%s: %v", endpoint, err))
	}
	return "", failures
}

// probe succeeds on any answer under the tenant's CA. It presents no credentials, so it runs no program and reads no
// file that the Secret names.
func (a *app) probe(ctx context.Context, cluster *api.Cluster, endpoint string) error {
	target, err := url.Parse(endpoint)
	if err != nil || target.Scheme != "https" || target.Host == "" {
		return errors.New("not an https URL")
	}
	config := &rest.Config{
		Dial:            a.Dial,
		TLSClientConfig: rest.TLSClientConfig{CAData: cluster.CertificateAuthorityData, ServerName: cluster.TLSServerName},
	}
	if cluster.ProxyURL != "" {
		config.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(cluster.ProxyURL) }
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.JoinPath("version").String(), nil)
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
