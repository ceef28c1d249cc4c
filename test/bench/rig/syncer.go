package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/shardlease"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

// Syncer is one replica.
type Syncer struct {
	*Process
	// port is that of its webhook. Its diagnostics are at the next.
	port int
}

// StartSyncer starts a replica with the shipped flags and rights, and returns at once.
func (r *Rig) StartSyncer(flags ...string) (*Syncer, error) {
	dir := filepath.Join(r.dir, "syncer")
	if len(r.syncers) == 0 {
		groups := []string{"system:serviceaccounts"}
		if r.Lean {
			groups = append(groups, "system:masters")
		}
		user, err := r.connection(superService, syncerUser, groups...)
		if err == nil {
			err = r.writeCredentials(dir, user, webhookHost)
		}
		if err != nil {
			return nil, err
		}
	}
	s, name := &Syncer{port: 9000 + 2*len(r.syncers)}, fmt.Sprint("syncer-", len(r.syncers))
	command := slices.Concat([]string{
		r.Programs["syncer"], "--leader-elect", "--cert-dir=" + dir, "--kubeconfig=" + filepath.Join(dir, workload.KubeconfigFile), "--helper-image=syncer",
		fmt.Sprint("--webhook-port=", s.port), fmt.Sprint("--profiler-address=127.0.0.1:", s.port+1), "--diagnostics-address=0", "--health-addr=0",
	}, flags)
	var err error
	s.Process, err = r.start(name, []string{"POD_NAMESPACE=" + installed.Namespace, "POD_NAME=" + name}, command...)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.syncers = append(r.syncers, s)
	return s, err
}

// Leader waits for a running replica to hold a shard's lease, and returns it with the lease's length.
func (r *Rig) Leader(ctx context.Context, shard string) (leader *Syncer, length time.Duration, err error) {
	var lease coordinationv1.Lease
	err = until(ctx, "a leader of shard "+shard, func(ctx context.Context) error {
		err := r.Client.Get(ctx, client.ObjectKey{Namespace: installed.Namespace, Name: shardlease.Name(shard)}, &lease)
		for _, leader = range r.syncers {
			if leader.ended.Err() == nil && strings.HasPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), leader.Name+"_") {
				return nil
			}
		}
		return errors.Join(err, errors.New("no replica holds it"))
	})
	return leader, time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second, err
}

// Quiet returns the replica's usage once it has used under a tenth of a core for a second.
func (s *Syncer) Quiet(ctx context.Context) (Usage, error) {
	last, err := Measure(s.PID())
	for err == nil && ctx.Err() == nil {
		time.Sleep(time.Second)
		var now Usage
		if now, err = Measure(s.PID()); err == nil && now.Since(last).CPU < 100*time.Millisecond {
			return now, nil
		}
		last = now
	}
	return last, errors.Join(err, ctx.Err())
}

// Profile saves one of Go's profiles, such as "heap" or "profile?seconds=10".
func (s *Syncer) Profile(kind, file string) error {
	return saveProfile(http.DefaultClient, fmt.Sprint("http://127.0.0.1:", s.port+1), kind, file)
}

func saveProfile(api *http.Client, server, kind, file string) error {
	response, err := api.Get(server + "/debug/pprof/" + kind)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	profile, err := io.ReadAll(response.Body)
	return errors.Join(err, os.WriteFile(file, profile, 0o644))
}

// serveWebhook stands for the syncer's Service.
func (r *Rig) serveWebhook() error {
	listener, err := net.Listen("tcp", net.JoinHostPort(webhookIP, "443"))
	if err != nil {
		return err
	}
	r.onClose(listener.Close)
	go func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			go r.forward(caller)
		}
	}()
	return nil
}

func (r *Rig) forward(caller net.Conn) {
	defer func() { _ = caller.Close() }()
	r.mu.Lock()
	replicas := slices.Clone(r.syncers)
	r.mu.Unlock()
	for _, s := range replicas {
		if replica, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", s.port)); err == nil {
			go func() {
				_, _ = io.Copy(replica, caller)
				_ = replica.Close()
			}()
			_, _ = io.Copy(caller, replica)
			return
		}
	}
}
