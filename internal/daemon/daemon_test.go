package daemon

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestScopeHas(t *testing.T) {
	obj := &metav1.ObjectMeta{Namespace: "team", Labels: map[string]string{clusterv1.WatchLabel: "blue"}}
	for scope, want := range map[Scope]bool{
		{}:                                       true,
		{Namespace: "team", WatchFilter: "blue"}: true,
		{Namespace: "other"}:                     false,
		{WatchFilter: "green"}:                   false,
	} {
		NewWithT(t).Expect(scope.Has(obj)).To(Equal(want), "%+v", scope)
	}
}
