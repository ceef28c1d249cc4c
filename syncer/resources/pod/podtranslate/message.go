package podtranslate

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

var (
	// A scheduler names the preemptor by UID, or by namespace and name.
	preemptor = regexp.MustCompile(`Preempted by (pod )?\S+ on node`)
	taint     = regexp.MustCompile(`untolerated taint \{[^}]*\}`)
)

// Message words for the tenant what the super cluster says of a copy, and leaves out what it says of the neighbours.
func Message(s translate.Settings, namespace string, copied, original types.UID, message string) string {
	if message == "" {
		return ""
	}
	message = preemptor.ReplaceAllLiteralString(message, "Preempted by a pod of higher priority on node")
	if len(s.Policy.NodePool.Selector) > 0 {
		// The scheduler also reports on the nodes of other pools, whose taints say whose they are.
		message = taint.ReplaceAllLiteralString(message, "untolerated taint(s)")
	}
	if copied != "" {
		// A volume is named after the UID of the super cluster's claim, on both sides.
		volume := "pvc-" + string(copied)
		message = strings.NewReplacer(volume, volume, string(copied), string(original)).Replace(message)
	}
	return s.Reword(namespace, message)
}
