// Package text fits messages into the fields of API objects.
package text

import "strings"

// Clip returns at most that many bytes of s, and no broken character, which an API server would refuse.
func Clip(s string, bytes int) string { return strings.ToValidUTF8(s[:min(len(s), bytes)], "") }
