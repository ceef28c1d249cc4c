//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"testing"

	. "github.com/onsi/gomega"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// targetCluster is one of the sandbox's targets, as its own admin sees it.
type targetCluster struct {
	*cluster
	name string
}

// targetClusters returns the targets that are registered.
func targetClusters(t *testing.T) (all []targetCluster) {
	t.Helper()
	g := NewWithT(t)
	var targets infrav1.TargetList
	g.Expect(super.List(t.Context(), &targets)).To(Succeed())
	dir, err := state.Named(os.Getenv(state.NameVariable))
	g.Expect(err).NotTo(HaveOccurred())
	for _, target := range targets.Items {
		admin, err := connect(dir.TargetKubeconfig(target.Name))
		g.Expect(err).NotTo(HaveOccurred())
		all = append(all, targetCluster{admin, target.Name})
	}
	return all
}

// cutOff drops, or with false lets pass again, every packet between the target and the super cluster.
func (f targetCluster) cutOff(cut bool) error {
	request, err := http.NewRequest(map[bool]string{true: http.MethodPut, false: http.MethodDelete}[cut], fmt.Sprintf("http://%s/%s", topology.Partitions, f.name), nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	if response != nil {
		err = errors.Join(err, response.Body.Close())
	}
	return err
}

// set merges JSON into the Target's spec.
func (f targetCluster) set(ctx context.Context, spec string) error {
	return super.Patch(ctx, &infrav1.Target{ObjectMeta: metav1.ObjectMeta{Name: f.name}}, client.RawPatch(types.MergePatchType, []byte(`{"spec": `+spec+`}`)))
}

// spreading makes a profile like default, whose pods are spread over all clusters.
func spreading(t *testing.T, name string) *infrav1.TenantProfile {
	t.Helper()
	g := NewWithT(t)
	shipped, err := read(t.Context(), super, &infrav1.TenantProfile{ObjectMeta: metav1.ObjectMeta{Name: infrav1.DefaultProfile}})()
	g.Expect(err).NotTo(HaveOccurred())
	profile := &infrav1.TenantProfile{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: shipped.Spec}
	profile.Spec.Placement.Targets.Policy, profile.Spec.Placement.Targets.MoveAfterSeconds = infrav1.SpreadTargets, 2
	// The pods that fill the clusters would use up the default quota of their resource.
	profile.Spec.Quota = corev1.ResourceList{"requests.example.com/slot": resource.MustParse("10")}
	g.Expect(super.Create(t.Context(), profile)).To(Succeed())
	t.Cleanup(func() { g.Expect(super.Delete(context.Background(), profile)).To(Succeed()) })
	return profile
}
