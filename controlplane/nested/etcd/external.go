package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

// External is an etcd that someone else runs for several tenants. An API server can authenticate only with a
// certificate, so the provider needs a CA that this etcd trusts for clients to give each tenant a user.
type External struct {
	Endpoints []string
	// ServerCA vouches for the servers.
	ServerCA []byte
	// ClientCA signs for the tenants, and for root.
	ClientCA *pki.Authority

	prefix string
}

// ExternalFrom reads the content of the Secret that describes an external etcd.
func ExternalFrom(data map[string][]byte, now time.Time) (*External, error) {
	e := &External{
		Endpoints: strings.FieldsFunc(string(data["endpoints"]), func(r rune) bool { return strings.ContainsRune(", \t\r\n\ufeff", r) }),
		ServerCA:  data[corev1.ServiceAccountRootCAKey],
		prefix:    cmp.Or(strings.TrimSpace(string(data["prefix"])), "nested"),
	}
	if len(e.Endpoints) == 0 || len(e.ServerCA) == 0 {
		return nil, errors.New("it must have the keys endpoints and ca.crt")
	}
	for _, endpoint := range e.Endpoints {
		if parsed, err := url.Parse(endpoint); err != nil || parsed.Scheme != "https" || parsed.Host == "" {
			return nil, fmt.Errorf("the endpoint %q is not an https URL", endpoint)
		}
	}
	var err error
	if e.ClientCA, err = pki.LoadAuthority(pki.FromData(data), now); err != nil {
		return nil, fmt.Errorf("tls.crt and tls.key must be a CA that etcd trusts for clients: %w", err)
	}
	return e, nil
}

// User returns the name of a tenant's user and role.
func (e *External) User(id string) string { return "nested-" + id }

// Prefix returns what a tenant's keys begin with, before a slash.
func (e *External) Prefix(id string) string { return path.Join("/", e.prefix, id) }

// AddTenant gives a tenant a user that may read and write its prefix and nothing else.
func (e *External) AddTenant(ctx context.Context, id string) error {
	return e.asRoot(ctx, func(ctx context.Context, c *clientv3.Client) error {
		auth, err := c.AuthStatus(ctx)
		if err != nil {
			return err
		}
		if !auth.Enabled {
			return errors.New("its authentication is off, so each tenant could read the others: run etcdctl auth enable")
		}
		name, prefix := e.User(id), e.Prefix(id)+"/"
		if _, err := c.RoleAdd(ctx, name); ignore(err, rpctypes.ErrRoleAlreadyExist) != nil {
			return err
		}
		if _, err := c.RoleGrantPermission(ctx, name, prefix, clientv3.GetPrefixRangeEnd(prefix), clientv3.PermissionType(clientv3.PermReadWrite)); err != nil {
			return err
		}
		if _, err := c.UserAddWithOptions(ctx, name, "", &clientv3.UserAddOptions{NoPassword: true}); ignore(err, rpctypes.ErrUserAlreadyExist) != nil {
			return err
		}
		_, err = c.UserGrantRole(ctx, name, name)
		return err
	})
}

// RemoveTenant deletes a tenant's user, role and keys.
func (e *External) RemoveTenant(ctx context.Context, id string) error {
	return e.asRoot(ctx, func(ctx context.Context, c *clientv3.Client) error {
		if _, err := c.UserDelete(ctx, e.User(id)); ignore(err, rpctypes.ErrUserNotFound) != nil {
			return err
		}
		if _, err := c.RoleDelete(ctx, e.User(id)); ignore(err, rpctypes.ErrRoleNotFound) != nil {
			return err
		}
		_, err := c.Delete(ctx, e.Prefix(id)+"/", clientv3.WithPrefix())
		return err
	})
}

func (e *External) asRoot(ctx context.Context, do func(context.Context, *clientv3.Client) error) error {
	root, err := e.ClientCA.Ensure(pki.Pair{}, pki.Leaf{Name: "root", Client: true}, time.Now())
	if err != nil {
		return err
	}
	config, err := pki.Mutual(root, e.ServerCA)
	if err != nil {
		return err
	}
	c, err := clientv3.New(clientv3.Config{Endpoints: e.Endpoints, TLS: config, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }()
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := do(ctx, c); err != nil {
		return fmt.Errorf("the external etcd at %s: %w", e.Endpoints[0], err)
	}
	return nil
}

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// ExternalID names a tenant in an external etcd, given the id in its storage key. The namespace is part of the name, so
// a copy of the storage key in another namespace gives no access to the data.
func ExternalID(namespace, storageID string) string {
	return mapping.Digest(namespace + "/" + storageID)
}
