package supercluster

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	capiyaml "sigs.k8s.io/cluster-api/util/yaml"
	"sigs.k8s.io/yaml"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/kubectl"
)

// CreateTenant runs create --wait.
func (s *Super) CreateTenant(ctx context.Context, name string, flags ...string) error {
	s.remember(name)
	return s.Run(ctx, slices.Concat([]string{"nested", "create", name, "--wait", kubectl.Timeout}, flags)...)
}

// StartTenant creates a tenant and connects to it.
func (s *Super) StartTenant(ctx context.Context, name string, flags ...string) (Cluster, error) {
	if err := s.CreateTenant(ctx, name, flags...); err != nil {
		return Cluster{}, err
	}
	return s.Connect(ctx, name)
}

// StartTenantWith is like StartTenant, for a NestedControlPlane whose spec has further fields, which are given in YAML.
func (s *Super) StartTenantWith(ctx context.Context, name, spec string) (Cluster, error) {
	manifest, err := s.Output(ctx, "nested", "create", name, "--dry-run", "--output=yaml")
	if err != nil {
		return Cluster{}, err
	}
	objects, err := capiyaml.ToUnstructured([]byte(manifest))
	if err != nil {
		return Cluster{}, err
	}
	i := slices.IndexFunc(objects, func(o unstructured.Unstructured) bool { return o.GetKind() == controlplanev1.NestedControlPlaneKind })
	// Decoding into a map keeps the keys that it has.
	fields := objects[i].Object["spec"].(map[string]any)
	if err := yaml.Unmarshal([]byte(spec), &fields); err != nil {
		return Cluster{}, err
	}
	changed, err := capiyaml.FromUnstructured(objects)
	if err != nil {
		return Cluster{}, err
	}
	s.remember(name)
	if err := s.Create(ctx, string(changed)); err != nil {
		return Cluster{}, err
	}
	if err := s.Run(ctx, "wait", "--for=condition=Ready", "nestedcluster/"+name, kubectl.Timeout); err != nil {
		return Cluster{}, err
	}
	return s.Connect(ctx, name)
}

// Purge deletes a tenant with its data, or the kept data of a deleted one.
func (s *Super) Purge(ctx context.Context, name string) error {
	if err := s.Run(ctx, purge(name)...); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tenants = slices.DeleteFunc(s.tenants, func(other string) bool { return other == name })
	return nil
}

func purge(name string) []string {
	return []string{"nested", "delete", name, "--purge", "--ignore-not-found", "--wait", kubectl.Timeout}
}

func (s *Super) remember(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tenants = append(s.tenants, name)
}
