package savedlog

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func FuzzLines(f *testing.F) {
	f.Add([]byte("2026-01-02T03:04:05Z one\nno stamp"), int64(1), int64(5), int64(-1))
	f.Fuzz(func(t *testing.T, content []byte, tail, limit, since int64) {
		g, now := NewWithT(t), time.Unix(1<<31, 0)
		g.Expect(string(content)).To(HaveSuffix("%s", selectLines(content, corev1.PodLogOptions{TailLines: &tail, Timestamps: true}, now)))
		some := selectLines(content, corev1.PodLogOptions{LimitBytes: &limit, SinceSeconds: &since}, now)
		g.Expect(len(some)).To(BeNumerically("<=", max(limit, 0)))
	})
}
