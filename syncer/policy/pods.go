package policy

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	psa "k8s.io/pod-security-admission/api"
	checks "k8s.io/pod-security-admission/policy"
)

var podSecurity = func() checks.Evaluator {
	evaluator, err := checks.NewEvaluator(checks.DefaultChecks(), nil)
	utilruntime.Must(err)
	return evaluator
}()

// Level is the Pod Security level. One that cannot be read counts as restricted.
func (p Policy) Level() psa.Level {
	level, _ := psa.ParseLevel(p.PodSecurity)
	return level
}

// CheckPod refuses a pod that the profile does not allow. The super namespace enforces the same Pod Security level.
func (p Policy) CheckPod(pod *corev1.Pod) error {
	level := psa.LevelVersion{Level: p.Level(), Version: psa.LatestVersion()}
	if result := checks.AggregateCheckResults(podSecurity.EvaluatePod(level, &pod.ObjectMeta, &pod.Spec)); !result.Allowed {
		return Refuse("violates PodSecurity %q of profile %q: %s", level.Level, p.Profile, result.ForbiddenDetail())
	}
	if class := pod.Spec.RuntimeClassName; class != nil && !p.Classes.Runtime.Match(*class) {
		return p.Forbid("spec.runtimeClassName", "the class "+strconv.Quote(*class))
	}
	for i, volume := range pod.Spec.Volumes {
		if level.Level != psa.LevelPrivileged && !contained(volume.VolumeSource) {
			return p.Forbid(fmt.Sprintf("spec.volumes[%d]", i), "inline network or CSI volumes; use a PersistentVolumeClaim")
		}
	}
	return nil
}

// contained reports whether the volume holds only what is the tenant's. The node mounts other kinds from wherever the
// pod says, with the node's own network and credentials.
func contained(v corev1.VolumeSource) bool {
	return v.ConfigMap != nil || v.Secret != nil || v.Projected != nil || v.DownwardAPI != nil || v.EmptyDir != nil ||
		v.PersistentVolumeClaim != nil || v.Ephemeral != nil || v.Image != nil
}
