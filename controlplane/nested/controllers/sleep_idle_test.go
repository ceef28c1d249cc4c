package controllers

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// reportIdle has the waker say that no user has come for an hour.
func (f *fixture) reportIdle() {
	f.answerForWaker(func(rw http.ResponseWriter, _ *http.Request) {
		time.Sleep(100 * time.Millisecond)
		_ = json.NewEncoder(rw).Encode(waker.State{Idle: time.Hour, Watched: time.Hour})
	})
}

func TestAnIdleTenantWithAJobStaysAwake(t *testing.T) {
	f := newFixture(t)
	f.create()
	f.settle()
	// The suite's API server stands for the tenant's.
	f.Expect(f.c.Create(f.ctx, &batchv1.Job{ObjectMeta: f.meta("report"), Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "app:1"}}},
	}}})).To(Succeed())
	f.reportIdle()
	f.change("{sleep: {afterIdleSeconds: 10}}")
	f.settle()

	f.Expect(f.ledToWaker()).To(ConsistOf("demo-activity"))
	f.Consistently(func() map[string]string { return f.controlPlane().Annotations }, 13*time.Second).ShouldNot(HaveKey(keys.Asleep))
}
