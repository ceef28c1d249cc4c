package inner

import (
	"context"
	"net/http"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/configure"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/userns"
)

// Cloud runs the local cloud on the hub's network. machineCommand calls Machine.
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
	h := &hypervisor{dir: dir, command: machineCommand}
	cloud := ec2.New(ec2.Options{Boot: h.boot, Subnets: configure.Subnets, Identity: identity})
	defer cloud.Close()

	server := func(address netip.AddrPort, handler http.Handler) *http.Server {
		return &http.Server{Addr: address.String(), Handler: handler, ReadHeaderTimeout: time.Minute}
	}
	failed := make(chan error, 3)
	go func() {
		failed <- server(topology.Cloud, cloud).ListenAndServeTLS(dir.Config("cloud.crt"), dir.Config("cloud.key"))
	}()
	go func() { failed <- server(topology.CloudControl, cloud).ListenAndServe() }()
	go func() { failed <- server(topology.Metadata, &h.metadata).ListenAndServe() }()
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
