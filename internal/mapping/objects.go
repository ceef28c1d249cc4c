package mapping

import "strings"

// ownPrefix begins the name of each object that we add to a tenant's super namespaces.
const ownPrefix = "x-nested-"

// RootCA is the ConfigMap that every cluster publishes in every namespace.
const RootCA = "kube-root-ca.crt"

// HelperContainer is the init container that we add to some pods, and that the tenant never sees.
const HelperContainer = ownPrefix + "hosts"

// Own returns the name of something that we add beside a tenant's objects. Data never returns such a name.
func Own(what string) string { return ownPrefix + what }

// IsOwn reports whether Own could have returned name.
func IsOwn(name string) bool { return strings.HasPrefix(name, ownPrefix) }

// Data returns the name of the copy of a ConfigMap or Secret. It is the original's, unless the super cluster or we
// would use that name too; so no reference in a tenant's pod can reach one of ours.
func Data(name string) string {
	switch {
	case name == RootCA:
		return Own("root-ca.crt")
	case IsOwn(name), name == "openshift-service-ca.crt":
		return Own("copy-" + Digest(name))
	}
	return name
}
