package sleep

import (
	"context"
	"time"
	_ "time/tzdata" // The image has no zones, and a CronJob may name one.

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/paging"
)

// maxOverdue is how long something that is due may still be about to happen. After that it is stuck, and waking would not help.
const maxOverdue = time.Minute

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

func nextCronJob(ctx context.Context, tenant client.Reader, now time.Time) (next time.Time, err error) {
	err = paging.Each(ctx, tenant, &batchv1.CronJobList{}, pageSize, func(job *batchv1.CronJob) error {
		next = earlier(next, nextRun(job, now))
		return nil
	})
	return next, err
}

// nextRun returns the zero time for a CronJob that its controller would never run.
func nextRun(job *batchv1.CronJob, now time.Time) time.Time {
	schedule, err := cron.ParseStandard("TZ=" + ptr.Deref(job.Spec.TimeZone, "UTC") + " " + job.Spec.Schedule)
	if err != nil || ptr.Deref(job.Spec.Suspend, false) {
		return time.Time{}
	}
	next, stuck := schedule.Next(ptr.Deref(job.Status.LastScheduleTime, job.CreationTimestamp).Time), now.Add(-maxOverdue)
	if next.Before(stuck) {
		return schedule.Next(stuck)
	}
	return next
}

// nextRenewal returns when the syncer next renews a token of the tenant's pods or of its DNS.
func nextRenewal(ctx context.Context, super client.Reader, tenantID string, now time.Time) (next time.Time, err error) {
	secrets := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
	err = super.List(ctx, secrets, client.MatchingLabels{keys.Tenant: tenantID})
	for _, secret := range secrets.Items {
		if due, _ := time.Parse(time.RFC3339, secret.Annotations[keys.RenewAt]); due.After(now.Add(-maxOverdue)) {
			next = earlier(next, due)
		}
	}
	return next, err
}
