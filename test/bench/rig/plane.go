package rig

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
)

// Plane is etcd, an API server and a controller manager, with the flags that the product gives a tenant's.
type Plane struct {
	Name      string
	Admin     *rest.Config
	Processes []*Process

	rig *Rig
	// ip stands for its pods' addresses.
	ip string
	// stock leaves out the product's tuning of Go's runtime, and runs every controller.
	stock   bool
	audited int64
}

func (p *Plane) dir() string      { return filepath.Join(p.rig.dir, p.Name) }
func (p *Plane) auditLog() string { return filepath.Join(p.dir(), "audit.log") }

// start has the API server listen at a cluster IP.
func (p *Plane) start(ctx context.Context, address string) (err error) {
	if p.Admin, err = p.rig.connection(address, "admin", "system:masters"); err != nil {
		return err
	}
	if err := p.rig.writeCredentials(p.dir(), p.Admin, p.ip, address); err != nil {
		return err
	}
	url := func(port int) string { return fmt.Sprintf("https://%s:%d", p.ip, port) }
	etcd := &v1alpha1.NestedEtcd{Spec: v1alpha1.NestedEtcdSpec{ComponentSpec: p.spec(
		"advertise-client-urls="+url(2379), "initial-advertise-peer-urls="+url(2380), "initial-cluster=only="+url(2380), "initial-cluster-state=new", "name=only",
	)}}
	server := &v1alpha1.NestedAPIServer{Spec: v1alpha1.NestedAPIServerSpec{
		// The syncer's authorizer is left out. It is asked only about what RBAC denies, which the load never does.
		ComponentSpec: p.spec("bind-address="+address, "secure-port=443", "etcd-servers="+url(2379), "audit-log-path="+p.auditLog(),
			"authorization-mode=Node,RBAC"),
		ServiceCIDRs: []string{services}, ServiceAccountIssuers: []string{"https://kubernetes.default.svc"}, Configurations: []string{workload.AuditPolicyFile},
	}}
	manager := &v1alpha1.NestedControllerManager{Spec: p.spec("bind-address="+p.ip, "flex-volume-plugin-dir="+p.dir())}
	if p.stock {
		// Busy cores make kwok miss its leases. It would never make the pods of such a node ready again.
		manager.Spec.ExtraArgs = append(manager.Spec.ExtraArgs, p.spec("controllers=*", "node-monitor-grace-period=1h").ExtraArgs...)
	}
	if err := p.run(workload.Etcd(etcd, &corev1.Namespace{})); err != nil {
		return err
	}
	if err := p.run(workload.APIServer(server, &corev1.Namespace{})); err != nil {
		return err
	}
	api := discovery.NewDiscoveryClientForConfigOrDie(p.Admin).RESTClient()
	if err := until(ctx, p.Name+"'s API server", func(ctx context.Context) error { return api.Get().AbsPath("/readyz").Do(ctx).Error() }); err != nil {
		return err
	}
	return p.run(workload.ControllerManager(manager, &corev1.Namespace{}))
}

// Profile saves one of Go's profiles of the API server.
func (p *Plane) Profile(kind, file string) error {
	api, err := rest.HTTPClientFor(p.Admin)
	if err != nil {
		return err
	}
	return saveProfile(api, p.Admin.Host, kind, file)
}

// spec takes flags as NAME=VALUE.
func (p *Plane) spec(flags ...string) v1alpha1.ComponentSpec {
	spec := v1alpha1.ComponentSpec{ClusterName: p.Name, ControlPlaneName: p.Name}
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		spec.ExtraArgs = append(spec.ExtraArgs, v1alpha1.Arg{Name: name, Value: value})
	}
	return spec
}

// run starts what a kubelet would for the workload.
func (p *Plane) run(w workload.Workload) error {
	c := w.StatefulSet.Spec.Template.Spec.Containers[0]
	local := strings.NewReplacer("$(POD_IP)", p.ip, "0.0.0.0", p.ip, workload.CertificatesDir, p.dir(), workload.EtcdVolume, p.dir(),
		"$(MEMORY_LIMIT_MIB)", fmt.Sprint(c.Resources.Limits.Memory().Value()>>20))
	command := slices.Concat([]string{p.rig.Programs[c.Command[0]]}, c.Args)
	for i := range command {
		command[i] = local.Replace(command[i])
	}
	var env []string
	for _, variable := range c.Env {
		if variable.ValueFrom == nil && !p.stock {
			env = append(env, variable.Name+"="+local.Replace(variable.Value))
		}
	}
	process, err := p.rig.start(p.Name+"-"+c.Name, env, command...)
	p.Processes = append(p.Processes, process)
	return err
}

// until tries until there is no error, and says which was the last if that never happens.
func until(ctx context.Context, what string, try func(context.Context) error) (last error) {
	if wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 15*time.Minute, true, func(ctx context.Context) (bool, error) {
		last = try(ctx)
		return last == nil, nil
	}) != nil {
		return errors.Join(fmt.Errorf("waiting for %s: %w", what, last), context.Cause(ctx))
	}
	return nil
}
