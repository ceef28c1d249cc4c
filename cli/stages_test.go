package cli

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheObstacleIsTheMostSpecificCondition(t *testing.T) {
	holds := func(conditionType string) metav1.Condition {
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue}
	}
	lacks := func(conditionType, reason, message string) metav1.Condition {
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	}
	type conditions = []metav1.Condition
	unavailable := conditions{lacks("Available", "NotAvailable", "* something\n  * is wrong")}
	waiting := conditions{lacks("Ready", "WaitingForControlPlane", "no API server")}
	starting := lacks("EtcdAvailable", "Starting", "etcd starts")
	for name, test := range map[string]struct {
		cluster, plane, share conditions
		want                  string
	}{
		"a fault, not its effects": {
			unavailable, conditions{lacks("Available", "WaitingForComponent", "x"), starting, lacks("APIServerAvailable", "ImagePullFailed", "no image")},
			waiting, `APIServerAvailable is False \(ImagePullFailed\): no image`,
		},
		"the syncer's fault, not a start": {unavailable, conditions{starting}, conditions{lacks("Ready", "ProfileNotFound", "no profile")}, "no profile"},
		"the first step under way":        {unavailable, conditions{starting}, waiting, "etcd starts"},
		"a silent syncer":                 {unavailable, conditions{holds("Available")}, nil, "is the syncer running"},
		"a silent manager":                {unavailable, nil, waiting, "is the provider's manager running"},
		"a pause":                         {conditions{holds("Paused")}, conditions{starting}, waiting, "the Cluster is paused"},
		"the Cluster alone":               {unavailable, conditions{holds("Available")}, conditions{holds("Ready")}, `\* something \* is wrong`},
	} {
		t.Run(name, func(t *testing.T) {
			var subject tenant
			subject.cluster.Spec.ControlPlaneRef = refTo(controlPlaneKind, "demo")
			subject.cluster.SetConditions(test.cluster)
			subject.controlPlane.SetConditions(test.plane)
			subject.share.SetConditions(test.share)
			NewWithT(t).Expect(subject.obstacle().String()).To(MatchRegexp(test.want))
		})
	}
}
