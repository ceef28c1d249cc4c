package install

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
)

// imagesAnnotation on a pod template makes a new image under an old name a change of the template.
const imagesAnnotation = "sandbox.nested.cluster.x-k8s.io/images"

// Deployments returns the Deployments of all installed providers.
func Deployments(ctx context.Context, cluster *kube.Client) ([]appsv1.Deployment, error) {
	list := &appsv1.DeploymentList{}
	err := cluster.List(ctx, list, client.HasLabels{clusterv1.ProviderNameLabel})
	return list.Items, err
}

// staleDeployments returns the new digests for each Deployment that runs an image that has changed.
func staleDeployments(ctx context.Context, cluster *kube.Client, before, now Digests) (map[client.ObjectKey]string, error) {
	deployments, err := Deployments(ctx, cluster)
	stale := map[client.ObjectKey]string{}
	for _, d := range deployments {
		var changed []string
		for _, container := range d.Spec.Template.Spec.Containers {
			if digest, ours := now[container.Image]; ours && digest != before[container.Image] {
				changed = append(changed, digest)
			}
		}
		if len(changed) > 0 {
			stale[client.ObjectKeyFromObject(&d)] = strings.Join(changed, ",")
		}
	}
	return stale, err
}

func restart(ctx context.Context, cluster *kube.Client, stale map[client.ObjectKey]string) error {
	for key, digests := range stale {
		patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, imagesAnnotation, digests)
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		if err := cluster.Patch(ctx, d, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return fmt.Errorf("restarting Deployment %s: %w", key, err)
		}
	}
	return nil
}

// Wait returns when every provider runs its present template.
func Wait(ctx context.Context, cluster *kube.Client) error {
	deployments, err := Deployments(ctx, cluster)
	if err != nil {
		return err
	}
	for _, d := range deployments {
		if err := cluster.WaitForRollout(ctx, client.ObjectKeyFromObject(&d)); err != nil {
			return err
		}
	}
	return nil
}
