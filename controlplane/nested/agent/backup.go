package agent

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/archive"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/etcd"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
)

// Receipt describes an archive that has been stored.
type Receipt struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

func backup(ctx context.Context, task workload.Task, store archive.Store) (Receipt, error) {
	t := task.Tenant
	contents := archive.Contents{
		Manifest: archive.Manifest{Namespace: t.Namespace, Cluster: t.Cluster, TenantID: task.TenantID, Version: task.Version},
		Keys:     map[string]map[string][]byte{},
	}
	for _, suffix := range workload.KeySecrets {
		files, err := readSecret(filepath.Join(workload.KeysDir, string(suffix)))
		if err != nil {
			return Receipt{}, err
		}
		contents.Keys[string(suffix)] = files
	}
	config, err := ownTLS(workload.EtcdCAFile)
	if err != nil {
		return Receipt{}, err
	}
	source, err := etcd.Dial(config, t.EtcdURL(), "")
	if err != nil {
		return Receipt{}, err
	}
	defer func() { _ = source.Close() }()
	return Backup(ctx, source, contents, store, task.Archive.Path, workload.ScratchDir)
}

// Backup stores a snapshot with the contents, and reads the archive back before it calls it good.
func Backup(ctx context.Context, source *etcd.Peer, contents archive.Contents, store archive.Store, path, scratch string) (Receipt, error) {
	snapshot, err := os.Create(filepath.Join(scratch, "snapshot"))
	if err != nil {
		return Receipt{}, err
	}
	defer func() { _ = snapshot.Close() }()
	contents.Manifest.CreatedAt = time.Now().UTC().Truncate(time.Second)
	if err := save(ctx, source, snapshot); err != nil {
		return Receipt{}, fmt.Errorf("taking a snapshot of etcd: %w", err)
	}
	packed, err := os.Create(filepath.Join(scratch, "archive"))
	if err != nil {
		return Receipt{}, err
	}
	defer func() { _ = packed.Close() }()
	if err := archive.Write(packed, contents, snapshot); err != nil {
		return Receipt{}, err
	}
	size, err := packed.Seek(0, io.SeekCurrent)
	if err != nil {
		return Receipt{}, err
	}
	if contents, err = archive.Read(io.NewSectionReader(packed, 0, size), "", io.Discard); err != nil {
		return Receipt{}, err
	}
	return Receipt{SHA256: contents.SHA256, Size: size}, store.Put(ctx, path, io.NewSectionReader(packed, 0, size), size)
}

func save(ctx context.Context, source *etcd.Peer, to io.Writer) error {
	// A member that is cut off would give a snapshot too, and an old one.
	quorum, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if _, err := source.Members(quorum); err != nil {
		return err
	}
	stream, err := source.SnapshotWithVersion(ctx)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, stream.Snapshot)
	return errors.Join(err, stream.Snapshot.Close())
}

func fetch(ctx context.Context, task workload.Task, store archive.Store, snapshot io.Writer) (archive.Contents, error) {
	source, err := store.Get(ctx, task.Archive.Path)
	if err != nil {
		return archive.Contents{}, err
	}
	defer func() { _ = source.Close() }()
	return archive.Read(source, task.Archive.SHA256, snapshot)
}

// check listens only once the archive has proved whole. The keys cannot go by the termination message, which all who see
// the pod can read.
func check(ctx context.Context, task workload.Task, store archive.Store) error {
	contents, err := fetch(ctx, task, store, io.Discard)
	if err != nil {
		return err
	}
	config, err := ownTLS(workload.CAFile)
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", fmt.Sprint(":", workload.AgentPort), config)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(contents) }),
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          log.New(io.Discard, "", 0), // Each probe is a failed handshake.
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	return server.Serve(listener)
}
