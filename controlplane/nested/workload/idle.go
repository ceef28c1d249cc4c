package workload

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

// idleTuning makes a component cheap while its tenant is idle, as most are, at the price of its speed under load.
type idleTuning struct {
	// processors is GOMAXPROCS. By default Go takes one for each core of the node, and each costs memory and wakeups.
	processors int
	args       []v1alpha1.Arg
}

// apply changes a program, unless its user has sized it. A sized component is taken to be busy.
func (t idleTuning) apply(p *program, settings v1alpha1.ComponentSettings) {
	if sized(p.component, settings) {
		return
	}
	p.args = withExtra(p.args, t.args)
	// By Go's default, half of an idle component's memory would be garbage.
	p.env = append(p.env, corev1.EnvVar{Name: "GOGC", Value: "25"}, corev1.EnvVar{Name: "GOMAXPROCS", Value: strconv.Itoa(t.processors)})
}

// sized reports whether a user has given a container requests or limits, directly or in a patch.
func sized(container string, settings v1alpha1.ComponentSettings) bool {
	if len(settings.Resources.Requests)+len(settings.Resources.Limits) > 0 {
		return true
	}
	var patch corev1.PodTemplateSpec
	// A patch that does not decode is reported when it is applied.
	if settings.Patch == nil || json.Unmarshal(settings.Patch.Raw, &patch) != nil {
		return false
	}
	return slices.ContainsFunc(patch.Spec.Containers, func(c corev1.Container) bool {
		return c.Name == container && len(c.Resources.Requests)+len(c.Resources.Limits) > 0
	})
}

// rareResources get no watch cache, as each cache wakes every second. The API server ignores a name that its version lacks.
//
// A watch without the cache gets no bookmarks, so an informer lists again after etcd has compacted, and lags by a second
// meanwhile. That rules out what workloads use heavily, and what must take effect before the next request does: RBAC,
// admission webhooks, quotas, PriorityClasses, NetworkPolicies and volumes.
var rareResources = []string{
	"limitranges", "podtemplates", "replicationcontrollers",
	"mutatingadmissionpolicies.admissionregistration.k8s.io", "mutatingadmissionpolicybindings.admissionregistration.k8s.io",
	"validatingadmissionpolicies.admissionregistration.k8s.io", "validatingadmissionpolicybindings.admissionregistration.k8s.io",
	"controllerrevisions.apps",
	"horizontalpodautoscalers.autoscaling",
	"cronjobs.batch",
	"certificatesigningrequests.certificates.k8s.io", "clustertrustbundles.certificates.k8s.io", "podcertificaterequests.certificates.k8s.io",
	"flowschemas.flowcontrol.apiserver.k8s.io", "prioritylevelconfigurations.flowcontrol.apiserver.k8s.io",
	"ingressclasses.networking.k8s.io", "ingresses.networking.k8s.io", "servicecidrs.networking.k8s.io",
	"runtimeclasses.node.k8s.io",
	"poddisruptionbudgets.policy",
	"deviceclasses.resource.k8s.io", "devicetaintrules.resource.k8s.io", "resourceclaims.resource.k8s.io",
	"resourceclaimtemplates.resource.k8s.io", "resourceslices.resource.k8s.io",
	"csidrivers.storage.k8s.io", "csinodes.storage.k8s.io", "csistoragecapacities.storage.k8s.io", "storageclasses.storage.k8s.io",
	"volumeattachments.storage.k8s.io", "volumeattributesclasses.storage.k8s.io",
	"storageversionmigrations.storagemigration.k8s.io",
}

// The tuning of each component.
var (
	// Every progress notice wakes all watch caches. The API server asks for one when a consistent read needs it, and a
	// minute keeps its watches well ahead of compaction, which spares the last five.
	idleEtcd = idleTuning{processors: 1, args: []v1alpha1.Arg{{Name: "watch-progress-notify-interval", Value: "1m"}}}
	// With one processor it would start more slowly, as it collects garbage all through its start.
	idleAPIServer = idleTuning{processors: 2, args: []v1alpha1.Arg{{Name: "watch-cache-sizes", Value: strings.Join(rareResources, "#0,") + "#0"}}}
	idleClient    = idleTuning{processors: 1}
)
