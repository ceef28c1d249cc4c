package tenant

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheBlockingConditionIsTheMostSpecific(t *testing.T) {
	isTrue := func(conditionType string) metav1.Condition {
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue}
	}
	isFalse := func(conditionType, reason, message string) metav1.Condition {
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	}
	type conditionList = []metav1.Condition
	unavailable := conditionList{isFalse("Available", "NotAvailable", "* something\n  * is wrong")}
	waiting := conditionList{isFalse("Ready", "WaitingForControlPlane", "no API server")}
	starting := isFalse("EtcdAvailable", "Starting", "etcd starts")
	for name, test := range map[string]struct {
		cluster, controlPlane, nestedCluster conditionList
		want                                 string
	}{
		"a fault, not its effects": {
			unavailable, conditionList{isFalse("Available", "WaitingForComponent", "x"), starting, isFalse("APIServerAvailable", "ImagePullFailed", "no image")},
			waiting, `APIServerAvailable is False \(ImagePullFailed\): no image`,
		},
		"the syncer's fault, not a start": {unavailable, conditionList{starting}, conditionList{isFalse("Ready", "ProfileNotFound", "no profile")}, "no profile"},
		"the first step under way":        {unavailable, conditionList{starting}, waiting, "etcd starts"},
		"a silent syncer":                 {unavailable, conditionList{isTrue("Available")}, nil, "is the syncer running"},
		"a silent manager":                {unavailable, nil, waiting, "is the provider's manager running"},
		"a pause":                         {conditionList{isTrue("Paused")}, conditionList{starting}, waiting, "the Cluster is paused"},
		"the Cluster alone":               {unavailable, conditionList{isTrue("Available")}, conditionList{isTrue("Ready")}, `\* something \* is wrong`},
	} {
		t.Run(name, func(t *testing.T) {
			var subject Tenant
			subject.Cluster.Spec.ControlPlaneRef = Ref(ControlPlaneKind, "demo")
			subject.Cluster.SetConditions(test.cluster)
			subject.ControlPlane.SetConditions(test.controlPlane)
			subject.NestedCluster.SetConditions(test.nestedCluster)
			NewWithT(t).Expect(subject.BlockingCondition().String()).To(MatchRegexp(test.want))
		})
	}
}
