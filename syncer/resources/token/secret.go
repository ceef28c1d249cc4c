// Package token keeps tokens that a tenant has issued in Secrets of the super cluster, and renews them.
package token

import (
	"context"
	"fmt"
	"maps"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// A token is renewed at 80% of its life, and at least daily, as a kubelet does.
const (
	renewalPoint = 0.8
	maxTokenAge  = 24 * time.Hour
)

// Secret describes a Secret of tokens.
type Secret struct {
	// Meta is from Settings.OwnMeta. A change to it reissues the tokens.
	Meta metav1.ObjectMeta
	// Account is a ServiceAccount of the tenant namespace that Meta names.
	Account string
	// Tokens holds the request for each key of the Secret.
	Tokens map[string]authenticationv1.TokenRequestSpec
	// ExtraAnnotations are written with the tokens. A change to them reissues nothing.
	ExtraAnnotations map[string]string `json:"-"`
}

// Keep issues the tokens if they are missing or due, and has key reconciled again when they are next due.
func (d Secret) Keep(ctx context.Context, s *engine.Session, key engine.Key) error {
	// A move to another shard reissues nothing.
	unsharded := d
	unsharded.Meta.Labels = translate.WithFirstShard(d.Meta.Labels)
	secrets, hash := resources.Secrets.In(s.Super), translate.Hash(unsharded)+s.TokenKey
	existing, exists := secrets.Get(d.Meta.Namespace, d.Meta.Name)
	if exists && existing.Annotations[keys.Hash] == hash && len(existing.Data) == len(d.Tokens) {
		if due, err := time.Parse(time.RFC3339, existing.Annotations[keys.RenewAt]); err == nil && s.Clock().Now().Before(due) {
			s.EnqueueAfter(key, due.Sub(s.Clock().Now()))
			return nil
		}
	}
	want, due, err := d.issue(ctx, s)
	if err != nil {
		return err
	}
	maps.Copy(want.Annotations, d.ExtraAnnotations)
	want.Annotations[keys.Hash], want.Annotations[keys.RenewAt] = hash, due.UTC().Format(time.RFC3339)
	if exists {
		changed := existing.DeepCopy()
		translate.MergeMetadata(changed, want)
		changed.Data = want.Data
		_, err = secrets.Update(ctx, changed)
	} else {
		_, err = secrets.CreateOwn(ctx, want)
	}
	// The write's own event sets the timer.
	return err
}

func (d Secret) issue(ctx context.Context, s *engine.Session) (*corev1.Secret, time.Time, error) {
	secret := &corev1.Secret{ObjectMeta: *d.Meta.DeepCopy(), Data: map[string][]byte{}}
	now, wait := s.Clock().Now(), maxTokenAge
	for name, spec := range d.Tokens {
		var reply authenticationv1.TokenRequest
		err := resources.ServiceAccounts.In(s.Tenant).
			Post(ctx, d.Meta.Annotations[keys.Namespace], d.Account, "token", &authenticationv1.TokenRequest{Spec: spec}, &reply)
		if apierrors.IsNotFound(err) {
			return nil, now, policy.Refuse("no token can be issued: %v", err)
		}
		if err != nil {
			return nil, now, fmt.Errorf("requesting a token for the ServiceAccount %q: %w", d.Account, err)
		}
		secret.Data[name] = []byte(reply.Status.Token)
		wait = min(wait, renewalDelay(now, reply.Status.ExpirationTimestamp.Time))
	}
	return secret, now.Add(wait), nil
}

// renewalDelay uses the expiry in the reply, because a server may grant less than was asked. A reply that is already stale, from a
// wrong clock or a hostile server, must not cause a busy loop.
func renewalDelay(now, expiry time.Time) time.Duration {
	return max(time.Duration(float64(expiry.Sub(now))*renewalPoint), 10*time.Second)
}
