package placement

import (
	"context"
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/quota"
)

func TestOnlyATargetsOwnFailureObstructs(t *testing.T) {
	g, pods, cause := NewWithT(t), corev1.Resource("pods"), errors.New("no")
	g.Expect([]error{
		fmt.Errorf("%w for DNS", engine.ErrWait),
		apierrors.NewForbidden(pods, "web", cause),
		apierrors.NewInternalError(cause),
		apierrors.NewTooManyRequests("busy", 1),
		context.DeadlineExceeded,
	}).To(HaveEach(Satisfy(obstructs)))
	for _, err := range []error{
		nil,
		policy.Refuse("not in this profile"),
		quota.Exceeded{Refusal: "no room"},
		apierrors.NewConflict(pods, "web", cause),
		apierrors.NewAlreadyExists(pods, "web"),
		fmt.Errorf("posting: %w", context.Canceled),
	} {
		g.Expect(obstructs(err)).To(BeFalse(), "%v", err)
	}
}
