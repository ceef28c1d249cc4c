package engine

import (
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/cache"
)

func TestATenantIsToldOnlyWhatIsItsOwnToKnow(t *testing.T) {
	webhook := apierrors.NewInternalError(errors.New("calling webhook vault.corp"))
	for name, c := range map[string]struct {
		err             error
		reason, message string
	}{
		"its own webhook":             {cache.TenantError{Err: webhook}, FailedReason, "Internal error occurred: calling webhook vault.corp"},
		"the super cluster's webhook": {webhook, FailedReason, "The sync with super keeps failing (InternalError); the syncer's log says why"},
		"the network":                 {errors.New("dial 10.0.0.1"), FailedReason, "The sync with super keeps failing (Error); the syncer's log says why"},
		"a wait":                      {fmt.Errorf("%w for %s", ErrWait, acme.Namespace("shop")), WaitingReason, "waiting for shop"},
	} {
		reason, message := describe(acme, "shop", c.err)
		NewWithT(t).Expect([]string{reason, message}).To(Equal([]string{c.reason, c.message}), name)
	}
}
