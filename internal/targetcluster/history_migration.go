package targetcluster

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// unmigratedHistory reads the history of a pod that the first release last placed. That release stored it only in the Placed
// condition's message. The pod gets the present form when its history is next recorded.
//
// Recorded is the time of the pod's history in the present form, or zero. Record gives Placed that same time, so one with
// another time was written afterwards by a syncer of the first release, during a rolling upgrade or after a rollback. Its
// time may even be earlier, because that syncer has its own clock.
func unmigratedHistory(pod *corev1.Pod, recorded time.Time) (PlacementHistory, bool) {
	placed, ok := podspec.Condition(pod, keys.Placed)
	if !ok || !recorded.IsZero() && placed.LastTransitionTime.Time.Equal(recorded) {
		return PlacementHistory{}, false
	}
	history := PlacementHistory{Exhausted: placed.Reason == exhaustedReason, Since: placed.LastTransitionTime.Time}
	for placement := range strings.SplitSeq(placed.Message, ", ") {
		target, _ := ParsePlacement(placement)
		// No Target has such a name, so the pod belongs to the home cluster. Nor could a condition's type hold it.
		if len(validation.IsDNS1123Label(target)) > 0 {
			target = ""
		}
		history = history.Append(target)
	}
	return history, true
}
