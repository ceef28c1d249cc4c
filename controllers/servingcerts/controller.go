// Package servingcerts issues and renews the certificates that the syncer, the vn-agent and the waker serve with.
package servingcerts

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

const (
	caFile      = "ca.crt"
	hmacKeyFile = "hmac.key"
	hmacKeySize = 32
)

// Reconciler maintains the provider's serving CA, and the Secrets that the syncer, the vn-agent and the waker serve with.
type Reconciler struct {
	// Client must not read from a cache, as Ensure runs before there is one.
	Client client.Client
	// Namespace is the provider's namespace.
	Namespace string
	Clock     clock.PassiveClock
}

// SetupWithManager adds the controller, which renews the Secrets in time and repairs them when they change.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	all := ctrl.Request{NamespacedName: client.ObjectKey{Namespace: r.Namespace, Name: names.ServingAuthority}}
	return ctrl.NewControllerManagedBy(mgr).
		Named("servingcerts").
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, secret client.Object) []ctrl.Request {
			if secret.GetNamespace() != r.Namespace {
				return nil
			}
			return []ctrl.Request{all}
		})).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
			queue.Add(all) // With no Secret left there is no event either.
			return nil
		})).
		Complete(r)
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	if err := r.Ensure(ctx); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: time.Hour}, nil
}

// Ensure makes what is missing and renews what is due. Several managers may call it at once: the losers get a conflict.
func (r *Reconciler) Ensure(ctx context.Context) error {
	now := r.Clock.Now()
	var authority *pki.Authority
	err := r.write(ctx, names.ServingAuthority, func(current map[string][]byte) (map[string][]byte, error) {
		pair, err := pki.RenewAuthority(pki.FromData(current), now)
		if err != nil { // It is missing or damaged.
			if pair, err = pki.NewAuthority("nested-serving-ca", now); err != nil {
				return nil, err
			}
		}
		authority, err = pki.LoadAuthority(pair, now)
		return pair.Data(), err
	})
	if err != nil {
		return err
	}
	for _, service := range []string{names.Syncer, names.VNAgent, names.WakerDeployment} {
		hosts := []string{names.Host(service, r.Namespace)}
		if service == names.VNAgent {
			// An aggregator verifies the name of the Service in its own cluster.
			hosts = append(hosts, names.Host(names.TenantMetrics, metav1.NamespaceSystem))
		}
		err := r.write(ctx, service+"-tls", func(current map[string][]byte) (map[string][]byte, error) {
			pair, err := authority.Ensure(pki.FromData(current), pki.Leaf{Name: service, Hosts: hosts}, now)
			data := pair.Data()
			data[caFile] = authority.Cert
			if service == names.Syncer {
				data[hmacKeyFile] = hmacKey(current[hmacKeyFile])
			}
			return data, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Reconciler) write(ctx context.Context, name string, renew func(current map[string][]byte) (map[string][]byte, error)) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: name}, Type: corev1.SecretTypeTLS}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, secret, func() (err error) {
		secret.Data, err = renew(secret.Data)
		return err
	})
	if err != nil {
		return fmt.Errorf("writing Secret %s/%s: %w", r.Namespace, name, err)
	}
	return nil
}

func hmacKey(current []byte) []byte {
	if len(current) == hmacKeySize {
		return current
	}
	key := make([]byte, hmacKeySize)
	_, _ = rand.Read(key) // It never fails.
	return key
}
