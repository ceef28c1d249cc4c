package rig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/standin"
)

// Plane is etcd, an API server and a controller manager, with the flags that the product gives a tenant's.
type Plane struct {
	Name      string
	Admin     *rest.Config
	Processes []*Process
	// APIServer is among the Processes.
	APIServer *Process

	rig *Rig
	// ip stands for its pods' addresses.
	ip string
	// stock leaves out the product's tuning, and runs every controller.
	stock     bool
	audited   int64
	api       *kubernetes.Clientset
	scheduler *Process
	// stopStandIns ends what runs for the plane in this process.
	stopStandIns []context.CancelFunc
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
	config := rest.CopyConfig(p.Admin)
	config.ContentType = runtime.ContentTypeProtobuf
	if p.api, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	if _, err := p.run(p.etcd()); err != nil {
		return err
	}
	if p.APIServer, err = p.run(p.apiServer(address)); err != nil {
		return err
	}
	ready := func(ctx context.Context) error { return p.api.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() }
	if err := until(ctx, p.Name+"'s API server", ready); err != nil {
		return err
	}
	if p.rig.Lean {
		return p.standIn(ctx, standin.Namespaces)
	}
	_, err = p.run(p.controllerManager())
	return err
}

func (p *Plane) etcdURL(port int) string { return fmt.Sprintf("https://%s:%d", p.ip, port) }

func (p *Plane) etcd() workload.Workload {
	spec := p.spec("advertise-client-urls="+p.etcdURL(2379), "initial-advertise-peer-urls="+p.etcdURL(2380), "initial-cluster=only="+p.etcdURL(2380),
		"initial-cluster-state=new", "name=only", fmt.Sprint("unsafe-no-fsync=", p.rig.Lean))
	return workload.Etcd(&v1alpha1.NestedEtcd{Spec: v1alpha1.NestedEtcdSpec{ComponentSpec: spec}}, &corev1.Namespace{})
}

func (p *Plane) apiServer(address string) workload.Workload {
	// The syncer's authorizer is left out. It is asked only about what RBAC denies, which the load never does.
	flags := []string{"bind-address=" + address, "secure-port=443", "etcd-servers=" + p.etcdURL(2379), "authorization-mode=Node,RBAC"}
	spec := v1alpha1.NestedAPIServerSpec{ServiceCIDRs: []string{services}, ServiceAccountIssuers: []string{"https://kubernetes.default.svc"}}
	if !p.rig.Lean {
		flags, spec.Configurations = append(flags, "audit-log-path="+p.auditLog()), []string{workload.AuditPolicyFile}
	}
	spec.ComponentSpec = p.spec(flags...)
	return workload.APIServer(&v1alpha1.NestedAPIServer{Spec: spec}, &corev1.Namespace{})
}

func (p *Plane) controllerManager() workload.Workload {
	flags := []string{"bind-address=" + p.ip, "flex-volume-plugin-dir=" + p.dir()}
	if p.stock {
		// Busy cores make kwok miss its leases. It would never make the pods of such a node ready again.
		flags = append(flags, "controllers=*", "node-monitor-grace-period=1h")
	}
	return workload.ControllerManager(&v1alpha1.NestedControllerManager{Spec: p.spec(flags...)}, &corev1.Namespace{})
}

// standIn runs a stand-in until the plane or the rig stops.
func (p *Plane) standIn(ctx context.Context, start func(context.Context, kubernetes.Interface) error) error {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	p.stopStandIns = append(p.stopStandIns, stop)
	p.rig.onClose(func() error {
		stop()
		return nil
	})
	return start(ctx, p.api)
}

// Stop ends the plane before the rest of the rig.
func (p *Plane) Stop() {
	for _, stop := range p.stopStandIns {
		stop()
	}
	for _, process := range slices.Backward(p.Processes) {
		process.End(os.Kill)
	}
}

// Kubeconfig returns the path of the admin's.
func (p *Plane) Kubeconfig() string { return filepath.Join(p.dir(), workload.KubeconfigFile) }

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
	if p.stock {
		// A component with resources is not tuned for being idle.
		spec.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	}
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		spec.ExtraArgs = append(spec.ExtraArgs, v1alpha1.Arg{Name: name, Value: value})
	}
	return spec
}

// run starts what a kubelet would for the workload.
func (p *Plane) run(w workload.Workload) (*Process, error) {
	c := w.StatefulSet.Spec.Template.Spec.Containers[0]
	local := strings.NewReplacer("$(POD_IP)", p.ip, "0.0.0.0", p.ip, workload.CertificatesDir, p.dir(), workload.EtcdVolume, p.dir(),
		"$(MEMORY_LIMIT_MIB)", fmt.Sprint(c.Resources.Limits.Memory().Value()>>20))
	command := slices.Concat([]string{p.rig.Programs[c.Command[0]]}, c.Args)
	for i := range command {
		command[i] = local.Replace(command[i])
	}
	var env []string
	for _, variable := range c.Env {
		if variable.ValueFrom == nil && !p.stock && !p.rig.Lean {
			env = append(env, variable.Name+"="+local.Replace(variable.Value))
		}
	}
	process, err := p.rig.start(p.Name+"-"+c.Name, env, command...)
	p.Processes = append(p.Processes, process)
	return process, err
}
