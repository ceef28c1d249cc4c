package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func TestATenantThatCannotMoveToANewProviderStillWakes(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	f.stopForSleep()
	f.patch(get[clusterv1.Cluster](f, f.Cluster), `{"spec":{"clusterNetwork":{"serviceDomain":"Not A Domain"}}}`)
	f.Eventually(f.conditions).Should(haveProblem(v1alpha1.ReadyCondition, v1alpha1.ReconcileFailedReason, "serviceDomain"))
	const older = `{"spec":{"providerBuild":"older"}}`
	f.patch(get[v1alpha1.NestedEtcd](f, f.Name(names.Etcd)), older)
	f.patch(get[v1alpha1.NestedAPIServer](f, f.Name(names.APIServer)), older)
	f.patch(get[v1alpha1.NestedControllerManager](f, f.Name(names.ControllerManager)), older)

	f.patch(f.controlPlane(), `{"metadata":{"annotations":{"`+keys.Asleep+`":null}}}`)
	for _, component := range []string{names.Etcd, names.APIServer, names.ControllerManager} {
		f.Eventually(f.replicasOf).WithArguments(component).Should(BeEquivalentTo(1), component)
		f.runPods(f.set(component))
	}
	f.Eventually(f.conditions).Should(haveCondition(v1alpha1.AvailableCondition, metav1.ConditionTrue))
}
