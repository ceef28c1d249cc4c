// Package mapping names a tenant's objects in the super cluster, for the syncer, the vn-agent and the CLI alike.
//
// These names are stored in users' clusters. Changing one orphans the objects that have it.
package mapping

import (
	"crypto/sha256"
	"encoding/base32"
	"strings"
)

const (
	maxLabel = 63
	// hashLength gives 80 bits: a tenant chooses its namespaces' names, and must not be able to search for a collision.
	hashLength = 16
	maxName    = 16
)

var encoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// Tenant is what the mapping needs to know of a tenant.
type Tenant struct {
	// Name is the NestedCluster's name. It only makes the result readable.
	Name string
	// ID is the NestedCluster's spec.tenantID.
	ID string
}

// Namespace returns the super namespace that holds the objects of a tenant's namespace: <tenant>-<namespace>-<hash>.
func (t Tenant) Namespace(namespace string) string {
	prefix := clip(strings.ReplaceAll(t.Name, ".", "-"), maxName) + "-" + namespace
	// Admission and policy engines exempt these.
	if strings.HasPrefix(prefix, "kube-") || strings.HasPrefix(prefix, "openshift-") {
		prefix = "t-" + prefix
	}
	return clip(prefix, maxLabel-hashLength-1) + "-" + Digest(t.ID+"/"+namespace)
}

func clip(s string, length int) string {
	return strings.TrimRight(s[:min(len(s), length)], "-")
}

// Digest returns a short hash of s that may stand in any name, label or key.
func Digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	var digest [hashLength]byte
	encoding.Encode(digest[:], sum[:hashLength*5/8])
	return string(digest[:])
}
