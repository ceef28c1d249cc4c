package targetcluster

import (
	"strings"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// Placement returns the placement that names a target, or with "" the home cluster.
func Placement(target string) string {
	if target == "" {
		return string(infrav1.PlaceSuper)
	}
	return infrav1.PlaceTargetPrefix + target
}

// ParsePlacement is the reverse of Placement. It is not ok for a placement that names no one cluster.
func ParsePlacement(placement string) (target string, ok bool) {
	if target, ok = strings.CutPrefix(placement, infrav1.PlaceTargetPrefix); ok && target != "" {
		return target, true
	}
	return "", placement == string(infrav1.PlaceSuper)
}
