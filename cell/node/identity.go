package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

// identity is the cell node's serving certificate, which it presents to cells and to callers of its kubelet API.
type identity struct {
	authority *pki.Authority
	leaf      pki.Leaf
	clock     clock.PassiveClock

	mu      sync.Mutex
	pair    pki.Pair
	parsed  tls.Certificate
	checked time.Time
}

// loadIdentity reads the CA, or creates it. It never replaces a CA, because running cells trust no other.
func loadIdentity(ctx context.Context, api client.Writer, live client.Reader, o Options) (*identity, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: names.CellAuthority}, Type: corev1.SecretTypeTLS}
	err := live.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) {
		var pair pki.Pair
		if pair, err = pki.NewAuthority(names.CellAuthority, o.Clock.Now()); err == nil {
			secret.Data = pair.Data()
			err = api.Create(ctx, secret)
		}
	}
	own := &identity{clock: o.Clock, leaf: pki.Leaf{Name: names.CellNode, Hosts: []string{link.ServerName, names.CellNode, o.PodIP}}}
	if err == nil {
		own.authority, err = pki.LoadAuthority(pki.FromData(secret.Data), o.Clock.Now())
	}
	if err != nil {
		return nil, fmt.Errorf("the CA in Secret %s: %w", client.ObjectKeyFromObject(secret), err)
	}
	return own, nil
}

// certificate returns the serving certificate, which it renews when that is due.
func (i *identity) certificate() (tls.Certificate, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.clock.Since(i.checked) < time.Hour {
		return i.parsed, nil
	}
	var err error
	if i.pair, err = i.authority.Ensure(i.pair, i.leaf, i.clock.Now()); err != nil {
		return tls.Certificate{}, err
	}
	// The chain includes the CA, so that a caller who trusts only the CA's issuer can verify it.
	if i.parsed, err = tls.X509KeyPair(slices.Concat(i.pair.Cert, i.authority.SigningCert()), i.pair.Key); err == nil {
		i.checked = i.clock.Now()
	}
	return i.parsed, err
}
