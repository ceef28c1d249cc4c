package v1alpha1

import (
	"slices"
	"strings"
)

// Patterns is a list of names, in each of which one * may stand for any text.
// +listType=set
// +kubebuilder:validation:MaxItems=128
// +kubebuilder:validation:items:MinLength=1
// +kubebuilder:validation:items:MaxLength=317
// +kubebuilder:validation:items:Pattern=`^[^*]*\*?[^*]*$`
type Patterns []string

// Match reports whether one of the patterns matches name.
func (p Patterns) Match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		prefix, suffix, wild := strings.Cut(pattern, "*")
		if !wild {
			return pattern == name
		}
		rest, ok := strings.CutPrefix(name, prefix)
		return ok && strings.HasSuffix(rest, suffix)
	})
}
