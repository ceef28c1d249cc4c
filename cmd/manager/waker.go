package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

const (
	// wakerCommand is the only argument when this program runs as the waker, in a pod of its own.
	wakerCommand = "waker"
	wakerCertDir = "/tls"
)

func runWaker(ctx context.Context) error {
	listener, err := net.Listen("tcp", fmt.Sprint(":", waker.ManagerPort))
	if err != nil {
		return err
	}
	return new(waker.Waker).Serve(ctx, listener, func() (*tls.Config, error) {
		// The files are read for each connection, as the manager renews them.
		cert, certErr := os.ReadFile(filepath.Join(wakerCertDir, corev1.TLSCertKey))
		key, keyErr := os.ReadFile(filepath.Join(wakerCertDir, corev1.TLSPrivateKeyKey))
		authority, authorityErr := os.ReadFile(filepath.Join(wakerCertDir, corev1.ServiceAccountRootCAKey))
		if err := errors.Join(certErr, keyErr, authorityErr); err != nil {
			return nil, err
		}
		return pki.Mutual(pki.Pair{Cert: cert, Key: key}, authority)
	})
}
