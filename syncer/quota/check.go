package quota

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// Exceeded is the refusal of what does not fit into a quota. It may fit once something else has gone.
type Exceeded struct{ policy.Refusal }

func (e Exceeded) Unwrap() error { return e.Refusal }

// Check refuses a growth for which there is no room. What does not grow passes even a quota that is overdrawn.
func Check(p policy.Policy, used, growth Amounts) error {
	for _, name := range slices.Sorted(maps.Keys(growth)) {
		most, bounded := p.QuotaFor(name)
		switch {
		case !bounded || growth[name] <= 0:
		case growth[name] > boundless/2 && strings.HasPrefix(string(name), "limits."):
			return policy.Refuse("the quota of profile %q has %s, so each container must state that", p.Profile, name)
		case used.stated(name)+growth[name] > amountOf(name, most):
			// What is used is left out, as each new message is a new event.
			return Exceeded{policy.Refusal(fmt.Sprintf("exceeded the quota of profile %q: this cluster may have %s=%s", p.Profile, name, most.String()))}
		}
	}
	return nil
}

// stated leaves out the pods with no limit, which are from before the quota and must not keep their successors out.
func (a Amounts) stated(name corev1.ResourceName) int64 {
	if strings.HasPrefix(string(name), "limits.") {
		return a[name] % boundless
	}
	return a[name]
}

// Growth returns how much more an object will cost than it did. Old is nil for a new one.
func Growth(groupResource schema.GroupResource, old, now client.Object) Amounts {
	growth := Cost(groupResource, now)
	growth.add(Cost(groupResource, old), -1)
	return growth
}

// Fits is Check for a caller with no Ledger. The list has all that the tenant has of the resource.
func Fits(p policy.Policy, groupResource schema.GroupResource, have client.ObjectList, old, now client.Object) error {
	used := Amounts{}
	err := meta.EachListItem(have, func(item runtime.Object) error {
		used.add(Cost(groupResource, item.(client.Object)), 1)
		return nil
	})
	return cmp.Or(err, Check(p, used, Growth(groupResource, old, now)))
}

// maxShownExtended keeps a tenant that makes up resources from swelling its NestedCluster.
const maxShownExtended = 16

// Shown returns the amounts that the profile bounds. Bytes are left out, as they never stand still.
func (a Amounts) Shown(p policy.Policy) (shown corev1.ResourceList) {
	extended := 0
	for _, name := range slices.Sorted(maps.Keys(a)) {
		if _, named := p.Quota[name]; !named && policy.IsExtended(name) {
			extended++
			if extended > maxShownExtended {
				continue
			}
		}
		if most, bounded := p.QuotaFor(name); bounded && name != Bytes {
			if shown == nil {
				shown = corev1.ResourceList{}
			}
			quantity := resource.NewScaledQuantity(a.stated(name), scale(name))
			quantity.Format = most.Format
			shown[name] = *quantity
		}
	}
	return shown
}
