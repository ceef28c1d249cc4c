package service

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

const (
	// PathPrefix is where the Webhook is served. A tenant's id and its signature follow.
	PathPrefix = "/services/"

	configurationName = "nested-services"
	// webhookTimeout is the most that an API server allows.
	webhookTimeout = 30 * time.Second
	// caCheckPeriod is how soon a renewed CA reaches the tenants.
	caCheckPeriod = 5 * time.Minute

	// reviewedChanges leaves out labels, finalizers and the annotations of all but load balancers, so that those can be
	// changed while the syncer is down.
	reviewedChanges = "oldObject == null || object.spec != oldObject.spec || object.spec.type == 'LoadBalancer' && " +
		"has(object.metadata.annotations) && (!has(oldObject.metadata.annotations) || object.metadata.annotations != oldObject.metadata.annotations)"
)

var configurations = engine.Resource[*admissionv1.MutatingWebhookConfiguration]{
	GroupVersionResource: admissionv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations"),
	Kind:                 "MutatingWebhookConfiguration",
}

// Endpoint is where tenants' API servers reach the Webhook.
type Endpoint struct {
	// URL has no path.
	URL string
	// CAFile holds the certificates that vouch for it.
	CAFile string
	// Key signs tenants' ids. A tenant can read its own URL, and must not be able to guess another's.
	Key []byte
	// Revoke, if set, ends the URL of the tenant with that id, if it is the one signed in the tenant's present epoch.
	Revoke func(ctx context.Context, id string, signedIn func(epoch string) bool) error
}

func (e Endpoint) signature(id, epoch string) string {
	mac := hmac.New(sha256.New, e.Key)
	mac.Write([]byte(strings.TrimSuffix(id+"/"+epoch, "/")))
	return hex.EncodeToString(mac.Sum(nil))
}

func (e Endpoint) signed(id, epoch, signature string) bool {
	return hmac.Equal([]byte(signature), []byte(e.signature(id, epoch)))
}

// revokeForeign ends another tenant's URL that this one holds, as it does when it was made from that one's backup.
func (e Endpoint) revokeForeign(ctx context.Context, s *engine.Session) error {
	stored, ok := configurations.In(s.Tenant).Get("", configurationName)
	if !ok || e.Revoke == nil || len(stored.Webhooks) == 0 {
		return nil
	}
	_, path, _ := strings.Cut(ptr.Deref(stored.Webhooks[0].ClientConfig.URL, ""), PathPrefix)
	id, signature, _ := strings.Cut(path, "/")
	if id == s.ID {
		return nil
	}
	return e.Revoke(ctx, id, func(epoch string) bool { return e.signed(id, epoch, signature) })
}

// Registration returns the controller that keeps the Webhook registered in each tenant.
func (e Endpoint) Registration() engine.Controller {
	key := configurations.Key("", configurationName)
	return engine.Controller{
		Name:     key.Controller,
		Required: []engine.Key{key},
		Watches:  []engine.Watch{configurations.WatchTenant(engine.EnqueueIfNamed[*admissionv1.MutatingWebhookConfiguration](key.Name, key))},
		Reconcile: func(ctx context.Context, s *engine.Session, key engine.Key) error {
			ca, err := os.ReadFile(e.CAFile)
			if err != nil {
				return err
			}
			if err := e.revokeForeign(ctx, s); err != nil {
				return err
			}
			s.EnqueueAfter(key, caCheckPeriod)
			_, err = configurations.In(s.Tenant).Put(ctx, e.configuration(s.ID, s.WebhookEpoch, ca), func(existing, want *admissionv1.MutatingWebhookConfiguration) {
				existing.Webhooks = want.Webhooks
			})
			return err
		},
	}
}

// configuration spells out the server's defaults, so that what is stored can be compared with it.
func (e Endpoint) configuration(id, epoch string, ca []byte) *admissionv1.MutatingWebhookConfiguration {
	return &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: translate.ManagedMeta("", configurationName),
		Webhooks: []admissionv1.MutatingWebhook{{
			Name:         "services." + strings.TrimSuffix(keys.Prefix, "/"),
			ClientConfig: admissionv1.WebhookClientConfig{URL: new(e.URL + PathPrefix + id + "/" + e.signature(id, epoch)), CABundle: ca},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				Rule: admissionv1.Rule{
					APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"services"}, Scope: new(admissionv1.NamespacedScope),
				},
			}},
			MatchConditions:         []admissionv1.MatchCondition{{Name: "spec-changes", Expression: reviewedChanges}},
			FailurePolicy:           new(admissionv1.Fail),
			SideEffects:             new(admissionv1.SideEffectClassNoneOnDryRun),
			ReinvocationPolicy:      new(admissionv1.IfNeededReinvocationPolicy),
			MatchPolicy:             new(admissionv1.Equivalent),
			NamespaceSelector:       &metav1.LabelSelector{},
			ObjectSelector:          &metav1.LabelSelector{},
			TimeoutSeconds:          new(int32(webhookTimeout / time.Second)),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
}
