package savedlog

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestLastLinesAreWhole(t *testing.T) {
	for limit, want := range map[int]string{9: "one\ntwo\n", 8: "one\ntwo\n", 7: "two\n", 4: "two\n", 3: ""} {
		got, err := lastLines(strings.NewReader("one\ntwo\n"), limit)
		NewWithT(t).Expect(string(got), err).To(Equal(want), "limit %d", limit)
	}
}

func TestSelectLines(t *testing.T) {
	const log = "2026-01-01T00:00:01.5Z one\n2026-01-01T00:00:02.5Z two words\n2026-01-01T00:00:03.5Z no end"
	now := time.Date(2026, 1, 1, 0, 0, 4, 0, time.UTC)
	for want, options := range map[string]corev1.PodLogOptions{
		"one\ntwo words\nno end": {TailLines: new(int64(99))},
		log:                      {Timestamps: true},
		"":                       {TailLines: new(int64(0))},
		"no end":                 {SinceSeconds: new(int64(1))},
		"two words\nno end":      {SinceTime: &metav1.Time{Time: now.Add(-2 * time.Second)}},
		"two w":                  {TailLines: new(int64(2)), LimitBytes: new(int64(5))},
	} {
		NewWithT(t).Expect(string(selectLines([]byte(log), options, now))).To(Equal(want))
	}
}
