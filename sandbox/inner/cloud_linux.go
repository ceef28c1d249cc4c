package inner

import (
	"context"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/configure"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/gce"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/userns"
)

// Cloud runs the local clouds on the hub's network. machineCommand calls Machine.
//
// It is a process of its own, because the hub collects the exit status of every child.
func Cloud(ctx context.Context, dir state.Dir, machineCommand []string) error {
	if err := userns.Unprivileged(); err != nil {
		return err
	}
	// Machines end with the cloud that ran them, and leave their files if it crashed.
	if err := os.RemoveAll(dir.Machines()); err != nil {
		return err
	}
	identity, err := configure.CloudIdentity(dir)
	if err != nil {
		return err
	}
	key, err := configure.GCEKey(dir)
	if err != nil {
		return err
	}
	if err := setTunnelSubnetRules(ctx, true); err != nil {
		return err
	}
	h := &hypervisor{dir: dir, command: machineCommand}
	cloud := ec2.New(ec2.Options{Boot: h.boot, Move: h.move, Subnets: append(slices.Clone(configure.Subnets), configure.TunnelSubnet), Identity: identity})
	defer cloud.Close()
	google := gce.New(gce.Options{Boot: h.boot, Move: h.move, Range: topology.GCECells, Key: key})
	defer google.Close()

	failed := make(chan error, 5)
	serve := func(address netip.AddrPort, handler http.Handler, secure bool) {
		server := &http.Server{Addr: address.String(), Handler: handler, ReadHeaderTimeout: time.Minute}
		if secure {
			failed <- server.ListenAndServeTLS(dir.Config("cloud.crt"), dir.Config("cloud.key"))
		} else {
			failed <- server.ListenAndServe()
		}
	}
	go serve(topology.Cloud, cloud, true)
	go serve(topology.CloudControl, withTunnelPartition(cloud), false)
	go serve(topology.GCE, google, true)
	go serve(topology.GCEControl, google, false)
	go serve(topology.Metadata, &h.metadata, false)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// metadataServices gives each caller the service of the machine that has its address.
type metadataServices struct{ byAddress sync.Map }

// add serves the pod's address too, as EC2 does. Keeping the pod away is the agent's job.
func (m *metadataServices) add(machine ec2.Machine) (remove func()) {
	m.byAddress.Store(machine.HostIP, machine.Metadata)
	m.byAddress.Store(machine.PodIP, machine.Metadata)
	return func() {
		m.byAddress.Delete(machine.HostIP)
		m.byAddress.Delete(machine.PodIP)
	}
}

func (m *metadataServices) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	caller, _ := netip.ParseAddrPort(r.RemoteAddr)
	service, ok := m.byAddress.Load(caller.Addr())
	if !ok {
		http.Error(w, "the caller is no machine", http.StatusForbidden)
		return
	}
	service.(http.Handler).ServeHTTP(w, r)
}
