// Package message words the short texts that the inspect packages return.
package message

import (
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"
)

// OneLine joins the lines of a message and drops its control characters. A tenant may have written the message, and must
// not be able to send escape sequences to a terminal.
func OneLine(message string) string {
	return strings.Join(strings.FieldsFunc(message, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

// Join returns "reason: message" on one line. Either part may be empty.
func Join(reason, message string) string {
	if reason != "" && message != "" {
		reason += ": "
	}
	return OneLine(reason + message)
}

// Time returns a timestamp followed by its distance from now, as in "2030-01-01T00:00:00Z, in 3d".
func Time(t time.Time) string {
	stamp := t.UTC().Format(time.RFC3339)
	if left := time.Until(t); left > 0 {
		return stamp + ", in " + duration.HumanDuration(left)
	}
	return stamp + ", " + duration.HumanDuration(time.Since(t)) + " ago"
}
