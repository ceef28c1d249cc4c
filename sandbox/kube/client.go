// Package kube is how the sandbox talks to its cluster: it applies manifests and waits for their effect.
package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// Client is a connection to a cluster.
type Client struct {
	client.Client
	typed  kubernetes.Interface
	config *rest.Config
}

// Connect returns a client for a kubeconfig file. The server need not be up yet.
func Connect(kubeconfig string) (*Client, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	typed, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	generic, err := client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	return &Client{Client: generic, typed: typed, config: config}, nil
}

// RunController waits for the API server, then runs what setUp adds to a manager until ctx ends.
func (c *Client) RunController(ctx context.Context, setUp func(manager.Manager) error) error {
	if err := c.WaitForAPIServer(ctx); err != nil {
		return err
	}
	m, err := manager.New(c.config, manager.Options{
		Metrics: metrics.Options{BindAddress: "0"},
		// The hub runs the same controllers for each cluster.
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return err
	}
	if err := setUp(m); err != nil {
		return err
	}
	return m.Start(ctx)
}

// ApplyYAML applies every object of a YAML stream, in order, on the server's side.
func (c *Client) ApplyYAML(ctx context.Context, manifests []byte) error {
	objects, err := Decode(manifests)
	if err != nil {
		return err
	}
	for _, o := range objects {
		err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(o), client.FieldOwner("sandbox"), client.ForceOwnership)
		if err != nil {
			return fmt.Errorf("applying %s %s: %w", o.GetKind(), o.GetName(), err)
		}
	}
	return nil
}

// Decode returns the objects of a YAML stream.
func Decode(manifests []byte) ([]*unstructured.Unstructured, error) {
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests))
	var objects []*unstructured.Unstructured
	for {
		o := &unstructured.Unstructured{}
		if err := decoder.Decode(&o.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(o.Object) > 0 {
			objects = append(objects, o)
		}
	}
}
