// Package provider finds the Deployments of this provider and of Cluster API in the super cluster.
package provider

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// The values of Cluster API's provider label.
const (
	Core   = "cluster-api"
	Nested = "control-plane-nested"
)

// InstallCommand installs Cluster API and this provider.
const InstallCommand = "clusterctl init --config dist/clusterctl.yaml --control-plane nested --bootstrap -"

// Deployments returns the Deployments of a provider, which is Core or Nested.
func Deployments(ctx context.Context, super client.Reader, name string) ([]appsv1.Deployment, error) {
	var list appsv1.DeploymentList
	err := super.List(ctx, &list, client.MatchingLabels{clusterv1.ProviderNameLabel: name})
	return list.Items, err
}

// Versions returns the distinct tags of the Deployments' images.
func Versions(deployments []appsv1.Deployment) []string {
	tags := sets.New[string]()
	for _, d := range deployments {
		image, _, _ := strings.Cut(d.Spec.Template.Spec.Containers[0].Image, "@")
		_, tag, _ := strings.Cut(path.Base(image), ":")
		tags.Insert(cmp.Or(tag, "<unknown>"))
	}
	return sets.List(tags)
}

// Namespace returns the namespace in which the manager is installed.
func Namespace(ctx context.Context, super client.Reader) (string, error) {
	var found appsv1.DeploymentList
	if err := super.List(ctx, &found, client.MatchingFields{"metadata.name": names.Manager}); err != nil {
		return "", err
	}
	if len(found.Items) != 1 {
		return "", fmt.Errorf("want one Deployment called %s in the super cluster, found %d", names.Manager, len(found.Items))
	}
	return found.Items[0].Namespace, nil
}
