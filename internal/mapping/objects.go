package mapping

import "strings"

// ownPrefix begins the name of each object that the provider adds to a tenant's super namespaces.
const ownPrefix = "x-nested-"

// RootCA is the ConfigMap that every cluster publishes in every namespace.
const RootCA = "kube-root-ca.crt"

// HelperContainer is the init container that the syncer adds to some pods' copies. The tenant never sees it.
const HelperContainer = ownPrefix + "hosts"

// Own returns the name of an object that the provider adds beside a tenant's. Data never returns such a name.
func Own(what string) string { return ownPrefix + what }

// IsOwn reports whether Own could have returned name.
func IsOwn(name string) bool { return strings.HasPrefix(name, ownPrefix) }

// Data returns the name of the copy of a ConfigMap or Secret. That is the original's name, unless the super cluster or
// the provider uses it too. So no reference in a tenant's pod can reach one of the provider's objects.
func Data(name string) string {
	switch {
	case name == RootCA:
		return Own("root-ca.crt")
	case IsOwn(name), name == "openshift-service-ca.crt":
		return Own("copy-" + Digest(name))
	}
	return name
}
