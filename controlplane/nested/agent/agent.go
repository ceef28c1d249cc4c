// Package agent carries out a workload.Task, in a pod beside a control plane.
package agent

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/archive"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
)

// Unusable is the exit code for an archive with which no further try can succeed.
const Unusable = 3

// Main does the task that the arguments hold, and returns the exit code. The termination message has the error, or a
// backup's Receipt.
func Main(ctx context.Context, args []string) int {
	var task workload.Task
	if len(args) != 1 || json.Unmarshal([]byte(args[0]), &task) != nil {
		fmt.Fprintln(os.Stderr, "The manager starts this command in pods of its own, with one task in JSON.")
		return 2
	}
	message, err := run(ctx, task)
	if err != nil {
		message = []byte(err.Error())
	}
	fmt.Fprintf(os.Stderr, "%s\n", message)
	switch failed := os.WriteFile(corev1.TerminationMessagePathDefault, message, 0o644); {
	case errors.Is(err, archive.ErrUnusable):
		return Unusable
	case err != nil, failed != nil:
		return 1
	}
	return 0
}

func run(ctx context.Context, task workload.Task) ([]byte, error) {
	store, err := openStore(task)
	if err != nil {
		return nil, err
	}
	keys, err := readKeys(task, workload.ArchiveKeysDir)
	if err != nil {
		return nil, err
	}
	switch task.Action {
	case workload.Backup:
		receipt, err := backup(ctx, task, store, keys)
		if err != nil {
			return nil, err
		}
		return json.Marshal(receipt)
	case workload.Check:
		return nil, check(ctx, task, store, keys)
	case workload.Seed:
		return nil, Seed(ctx, task, store, keys, workload.EtcdVolume, workload.ScratchDir)
	case workload.Discard:
		return nil, store.Delete(ctx, task.Archive.Path)
	}
	return nil, fmt.Errorf("there is no action %q", task.Action)
}

func openStore(task workload.Task) (archive.Store, error) {
	if task.Archive == nil || task.Archive.Storage.S3 == nil {
		return archive.Dir(workload.StorageDir), nil
	}
	secret, err := readSecret(workload.CredentialsDir)
	if err != nil {
		return nil, err
	}
	return archive.Bucket(*task.Archive.Storage.S3, secret)
}

// readKeys returns the keys of the task's archive, or none if it needs none.
func readKeys(task workload.Task, dir string) (archive.Keys, error) {
	if task.KeySecret() == "" {
		return archive.Keys{}, nil
	}
	files, err := readSecret(dir)
	if err != nil {
		return archive.Keys{}, err
	}
	keys, err := archive.ParseKeys(files)
	if err != nil {
		return keys, fmt.Errorf("the Secret %s: %w", task.KeySecret(), err)
	}
	return keys, nil
}

func ownTLS(authorities string) (*tls.Config, error) {
	files, err := readSecret(workload.CertificatesDir)
	if err != nil {
		return nil, err
	}
	return pki.Mutual(pki.FromData(files), files[authorities])
}

// readSecret reads a mounted Secret, without the kubelet's own entries.
func readSecret(dir string) (map[string][]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "..") {
			continue
		}
		if files[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name())); err != nil {
			return nil, err
		}
	}
	return files, nil
}
