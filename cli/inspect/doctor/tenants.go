package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/access"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/adopted"
)

const (
	// maxNames is the most tenants that one finding names.
	maxNames = 5
	// expiryThreshold is long after the time at which the manager should have renewed a certificate.
	expiryThreshold = 30 * 24 * time.Hour
)

var errNoReadyTenant = errors.New("there is no ready tenant to learn it from")

// tenantChecks are the checks that look at the tenants.
type tenantChecks struct {
	super     client.Reader
	connector access.Connector
	tenants   []tenant.Tenant
}

// namesWhere lists the tenants that match, for use in a sentence. It returns "" if none does.
func (c tenantChecks) namesWhere(matches func(*tenant.Tenant) bool) string {
	matching := sets.New[string]()
	for i := range c.tenants {
		if t := &c.tenants[i]; matches(t) {
			matching.Insert(t.NamespacedName().String())
		}
	}
	if more := len(matching) - maxNames; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(sets.List(matching)[:maxNames], ", "), more)
	}
	return strings.Join(sets.List(matching), ", ")
}

func (c tenantChecks) health(context.Context) (Finding, error) {
	if unready := c.namesWhere(func(t *tenant.Tenant) bool { return !t.Ready() && !t.Asleep() }); unready != "" {
		return newFinding(Warning, "Not ready: "+unready, "kubectl nested describe NAME -n NAMESPACE"), nil
	}
	return newFinding(OK, fmt.Sprint(len(c.tenants), ", each ready or asleep"), ""), nil
}

// networkPolicies reads the NetworkIsolated conditions, in which the syncer reports what its probe has found.
func (c tenantChecks) networkPolicies(context.Context) (Finding, error) {
	withReason := func(reason string) string {
		return c.namesWhere(func(t *tenant.Tenant) bool {
			isolated := meta.FindStatusCondition(t.NestedCluster.Status.Conditions, infrav1.NetworkIsolatedCondition)
			return isolated != nil && isolated.Reason == reason
		})
	}
	publicPodRange := withReason(infrav1.PublicPodRangeReason)
	switch {
	case withReason(infrav1.NotEnforcedReason) != "":
		return newFinding(Failed, "They are not enforced, so tenants can reach each other", "Use a CNI that enforces NetworkPolicies, or turn that on in yours"), nil
	case publicPodRange != "":
		return newFinding(Failed, "The neighbours of these count as the internet: "+publicPodRange, "Add the pods' ranges to network.internalRanges of their TenantProfiles"), nil
	case withReason(infrav1.EnforcedReason) != "":
		return newFinding(OK, "They are enforced", ""), nil
	case withReason(infrav1.OpenProfileReason) != "":
		return Finding{}, errors.New("only tenants whose profiles do not isolate them have reported")
	}
	return Finding{}, errNoReadyTenant
}

func (c tenantChecks) certificates(ctx context.Context) (Finding, error) {
	expiring := c.namesWhere(func(t *tenant.Tenant) bool {
		return expiresSoon(t.ControlPlane.Status.AuthorityExpiresAt) || expiresSoon(t.ControlPlane.Status.CertificateExpiresAt)
	})
	if expiring != "" {
		return newFinding(Failed, "One expires within 30 days in "+expiring, "Unpause the Cluster, so that the manager renews it; replace a CA that you brought"), nil
	}
	var readErr error
	expiring = c.namesWhere(func(t *tenant.Tenant) bool {
		if t.HasControlPlane() {
			return false
		}
		expiry, err := adopted.Expiry(ctx, c.super, t.Key())
		if err != nil {
			readErr = err
		}
		return expiresSoon(expiry)
	})
	if expiring != "" {
		return newFinding(Failed, "One expires within 30 days in the adopted "+expiring, "Renew it where the control plane runs, and run 'kubectl nested adopt' again"), nil
	}
	return newFinding(OK, "None expires within 30 days", ""), readErr
}

func expiresSoon(t metav1.Time) bool { return !t.IsZero() && time.Until(t.Time) < expiryThreshold }

// reachability probes only one tenant, because a request counts as activity and delays the tenant's sleep.
func (c tenantChecks) reachability(ctx context.Context) (Finding, error) {
	i := slices.IndexFunc(c.tenants, func(t tenant.Tenant) bool { return t.Ready() && !t.Asleep() })
	if i < 0 {
		return Finding{}, errNoReadyTenant
	}
	key := c.tenants[i].NamespacedName()
	apiServer, err := c.connector.Lookup(ctx, key)
	if err != nil {
		return Finding{}, err
	}
	endpoint, failures := apiServer.FindEndpoint(ctx)
	if endpoint == "" {
		return newFinding(Warning, fmt.Sprintf("%s does not answer from here: %s", key, strings.Join(failures, "; ")),
			"Use 'kubectl nested connect', or set spec.expose of its NestedControlPlane"), nil
	}
	return newFinding(OK, fmt.Sprintf("%s answers from here at %s", key, endpoint), ""), nil
}
