package inner

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/configure"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/supervise"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// plane is the control plane of one cluster.
type plane struct {
	topology.Cluster
	files  configure.Cluster
	client *kube.Client
}

func newPlane(dir state.Dir, domain string, layout topology.Cluster) (p plane, err error) {
	p = plane{Cluster: layout, files: configure.Cluster{Dir: dir, Domain: domain, Target: layout.Name}}
	p.client, err = kube.Connect(p.files.Config("hub.kubeconfig"))
	return p, err
}

func (p plane) etcd(offset uint16) string { return fmt.Sprint("127.0.0.1:", p.Etcd+offset) }

// There is one of each component, so none elects a leader.
func (p plane) daemons() []supervise.Daemon {
	return []supervise.Daemon{
		{Name: "etcd", Command: []string{
			"etcd", "--data-dir=" + p.files.Dir.Inside(p.Own("etcd")), "--log-level=warn",
			"--listen-client-urls=http://" + p.etcd(0), "--advertise-client-urls=http://" + p.etcd(0),
			"--listen-peer-urls=http://" + p.etcd(1),
			// The data does not outlive the host's uptime.
			"--unsafe-no-fsync",
			"--heartbeat-interval=20", "--election-timeout=200",
		}},
		{Name: "kube-apiserver", Command: p.apiServer(), After: p.waitForEtcd},
		{Name: "kube-controller-manager", Command: p.controllerManager(), After: p.client.WaitForAPIServer},
		{Name: "kube-scheduler", After: p.client.WaitForAPIServer, Command: []string{
			"kube-scheduler", "--kubeconfig=" + p.files.Config("kube-scheduler.kubeconfig"), "--leader-elect=false", "--secure-port=0",
		}},
	}
}

func (p plane) waitForEtcd(ctx context.Context) error {
	return kube.Until(ctx, "etcd", func(context.Context) error {
		conn, err := net.Dial("tcp", p.etcd(0))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (p plane) apiServer() []string {
	kubelets := p.files.Config("ca.crt")
	if p.Name == "" {
		kubelets = configure.KubeletAuthorities(p.files.Dir)
	}
	return []string{
		"kube-apiserver",
		"--etcd-servers=http://" + p.etcd(0),
		"--advertise-address=" + p.APIServer.Addr().String(),
		"--secure-port=" + strconv.Itoa(int(p.APIServer.Port())),
		"--service-cluster-ip-range=" + p.Services.String(),
		"--allow-privileged",
		"--authorization-mode=Node,RBAC",
		"--enable-admission-plugins=NodeRestriction",

		"--client-ca-file=" + p.files.Config("ca.crt"),
		"--tls-cert-file=" + p.files.Config("kube-apiserver.crt"),
		"--tls-private-key-file=" + p.files.Config("kube-apiserver.key"),

		"--service-account-issuer=https://kubernetes.default.svc." + p.files.Domain,
		"--service-account-key-file=" + p.files.Config("service-account.key"),
		"--service-account-signing-key-file=" + p.files.Config("service-account.key"),

		"--kubelet-certificate-authority=" + kubelets,
		"--kubelet-client-certificate=" + p.files.Config("kubelet-client.crt"),
		"--kubelet-client-key=" + p.files.Config("kubelet-client.key"),
		"--kubelet-preferred-address-types=InternalIP",

		"--enable-aggregator-routing",
		"--requestheader-client-ca-file=" + p.files.Config("front-proxy-ca.crt"),
		"--requestheader-allowed-names=" + configure.FrontProxyClient,
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=" + p.files.Config(configure.FrontProxyClient+".crt"),
		"--proxy-client-key-file=" + p.files.Config(configure.FrontProxyClient+".key"),
	}
}

func (p plane) controllerManager() []string {
	return []string{
		"kube-controller-manager",
		"--kubeconfig=" + p.files.Config("kube-controller-manager.kubeconfig"),
		"--leader-elect=false",
		"--secure-port=0",
		"--kube-api-qps=200", "--kube-api-burst=400",
		"--use-service-account-credentials",
		"--root-ca-file=" + p.files.Config("ca.crt"),
		"--service-account-private-key-file=" + p.files.Config("service-account.key"),
		"--cluster-signing-cert-file=" + p.files.Config("ca.crt"),
		"--cluster-signing-key-file=" + p.files.Config("ca.key"),
		"--flex-volume-plugin-dir=" + p.files.Dir.Inside("volume-plugins"),
	}
}
