// Package runas gives the security contexts of the pods that the provider makes. They meet the Pod Security level
// "restricted".
package runas

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const (
	nonRoot = 65532

	// OpenShift admits only the ids that these annotations assign to a namespace.
	assignedUsers  = "openshift.io/sa.scc.uid-range"
	assignedGroups = "openshift.io/sa.scc.supplemental-groups"
)

// For returns the security context of a pod in the namespace. It runs under the first ids assigned to the namespace,
// or as 65532 where none are.
func For(ns *corev1.Namespace) *corev1.PodSecurityContext {
	user := firstID(ns.Annotations[assignedUsers], nonRoot)
	group := firstID(ns.Annotations[assignedGroups], user)
	return &corev1.PodSecurityContext{
		RunAsNonRoot:        ptr.To(true),
		RunAsUser:           ptr.To(user),
		RunAsGroup:          ptr.To(group),
		FSGroup:             ptr.To(group),
		FSGroupChangePolicy: ptr.To(corev1.FSGroupChangeOnRootMismatch),
		SeccompProfile:      &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

// Container returns the security context of a container with no capability and a read-only root. A binary that carries
// a file capability, as upstream's kube-apiserver and CoreDNS do, starts only if the caller adds it back.
func Container() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		AllowPrivilegeEscalation: ptr.To(false),
		ReadOnlyRootFilesystem:   ptr.To(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
}

// firstID reads the start of a list of ranges, each "START/SIZE" or "START-END".
func firstID(ranges string, fallback int64) int64 {
	if end := strings.IndexAny(ranges, "/-,"); end >= 0 {
		ranges = ranges[:end]
	}
	id, err := strconv.ParseInt(ranges, 10, 32)
	if err != nil || id == 0 {
		return fallback
	}
	return id
}
