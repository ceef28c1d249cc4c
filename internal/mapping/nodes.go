package mapping

import "strings"

const maxSubdomain = 253

// Node returns the name under which a tenant sees a target's node: <target>.<node>. An empty target means the home
// cluster.
func Node(target, node string) string { return prefixed(target, node, maxSubdomain) }

// Hostname is Node for the value of a node's hostname label, which must be shorter.
func Hostname(target, hostname string) string { return prefixed(target, hostname, maxLabel) }

// TargetOf returns the target that Node or Hostname would have been given, and the rest of the name.
func TargetOf(name string) (target, rest string, ok bool) { return strings.Cut(name, ".") }

func prefixed(target, name string, limit int) string {
	if target == "" {
		return name
	}
	whole := target + "." + name
	if len(whole) <= limit {
		return whole
	}
	return strings.TrimRight(whole[:limit-hashLength-1], "-._") + "-" + Digest(name)
}
