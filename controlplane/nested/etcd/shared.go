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

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

// Shared is an etcd that someone else runs for several tenants. An API server can only show a certificate, so it takes a
// CA that the etcd trusts for clients to give each tenant a user.
type Shared struct {
	Endpoints []string
	// ServerCA vouches for the servers.
	ServerCA []byte
	// ClientCA signs for the tenants, and for root.
	ClientCA *pki.Authority

	prefix string
}

// SharedFrom reads the content of the Secret that describes a shared etcd.
func SharedFrom(data map[string][]byte, now time.Time) (*Shared, error) {
	s := &Shared{
		Endpoints: strings.FieldsFunc(string(data["endpoints"]), func(r rune) bool { return strings.ContainsRune(", \t\r\n\ufeff", r) }),
		ServerCA:  data[corev1.ServiceAccountRootCAKey],
		prefix:    cmp.Or(strings.TrimSpace(string(data["prefix"])), "nested"),
	}
	if len(s.Endpoints) == 0 || len(s.ServerCA) == 0 {
		return nil, errors.New("it must have the keys endpoints and ca.crt")
	}
	for _, endpoint := range s.Endpoints {
		if parsed, err := url.Parse(endpoint); err != nil || parsed.Scheme != "https" || parsed.Host == "" {
			return nil, fmt.Errorf("the endpoint %q is not an https URL", endpoint)
		}
	}
	var err error
	if s.ClientCA, err = pki.LoadAuthority(pki.FromData(data), now); err != nil {
		return nil, fmt.Errorf("tls.crt and tls.key must be a CA that etcd trusts for clients: %w", err)
	}
	return s, nil
}

// User returns the name of a tenant's user and role.
func (s *Shared) User(id string) string { return "nested-" + id }

// Prefix returns what a tenant's keys begin with, before a slash.
func (s *Shared) Prefix(id string) string { return path.Join("/", s.prefix, id) }

// Admit gives a tenant a user that may read and write its prefix and nothing else.
func (s *Shared) Admit(ctx context.Context, id string) error {
	return s.asRoot(ctx, func(ctx context.Context, c *clientv3.Client) error {
		auth, err := c.AuthStatus(ctx)
		if err != nil {
			return err
		}
		if !auth.Enabled {
			return errors.New("its authentication is off, so each tenant could read the others: run etcdctl auth enable")
		}
		name, prefix := s.User(id), s.Prefix(id)+"/"
		if _, err := c.RoleAdd(ctx, name); unless(err, rpctypes.ErrRoleAlreadyExist) != nil {
			return err
		}
		if _, err := c.RoleGrantPermission(ctx, name, prefix, clientv3.GetPrefixRangeEnd(prefix), clientv3.PermissionType(clientv3.PermReadWrite)); err != nil {
			return err
		}
		if _, err := c.UserAddWithOptions(ctx, name, "", &clientv3.UserAddOptions{NoPassword: true}); unless(err, rpctypes.ErrUserAlreadyExist) != nil {
			return err
		}
		_, err = c.UserGrantRole(ctx, name, name)
		return err
	})
}

// Evict deletes a tenant's user, role and keys.
func (s *Shared) Evict(ctx context.Context, id string) error {
	return s.asRoot(ctx, func(ctx context.Context, c *clientv3.Client) error {
		if _, err := c.UserDelete(ctx, s.User(id)); unless(err, rpctypes.ErrUserNotFound) != nil {
			return err
		}
		if _, err := c.RoleDelete(ctx, s.User(id)); unless(err, rpctypes.ErrRoleNotFound) != nil {
			return err
		}
		_, err := c.Delete(ctx, s.Prefix(id)+"/", clientv3.WithPrefix())
		return err
	})
}

func (s *Shared) asRoot(ctx context.Context, do func(context.Context, *clientv3.Client) error) error {
	root, err := s.ClientCA.Ensure(pki.Pair{}, pki.Leaf{Name: "root", Client: true}, time.Now())
	if err != nil {
		return err
	}
	config, err := pki.Mutual(root, s.ServerCA)
	if err != nil {
		return err
	}
	c, err := clientv3.New(clientv3.Config{Endpoints: s.Endpoints, TLS: config, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }()
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := do(ctx, c); err != nil {
		return fmt.Errorf("the external etcd at %s: %w", s.Endpoints[0], err)
	}
	return nil
}

func unless(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
