package inner

import (
	"context"
	"net"
	"strconv"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/configure"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/supervise"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

const etcdAddress = "127.0.0.1:2379"

// There is one of each component, so none elects a leader.
func controlPlane(dir state.Dir, domain string, cluster *kube.Client) []supervise.Daemon {
	return []supervise.Daemon{
		{Name: "etcd", Command: []string{
			"etcd", "--data-dir=" + dir.Inside("etcd"), "--log-level=warn",
			"--listen-client-urls=http://" + etcdAddress, "--advertise-client-urls=http://" + etcdAddress,
			"--listen-peer-urls=http://127.0.0.1:2380",
			// The data does not outlive the host's uptime.
			"--unsafe-no-fsync",
			"--heartbeat-interval=20", "--election-timeout=200",
		}},
		{Name: "kube-apiserver", Command: apiServer(dir, domain), After: waitForEtcd},
		{Name: "kube-controller-manager", Command: controllerManager(dir), After: cluster.WaitForAPIServer},
		{Name: "kube-scheduler", After: cluster.WaitForAPIServer, Command: []string{
			"kube-scheduler", "--kubeconfig=" + dir.Config("kube-scheduler.kubeconfig"), "--leader-elect=false", "--secure-port=0",
		}},
		{Name: "resolver", Command: []string{"coredns", "-conf", dir.Config("Corefile")}},
	}
}

func waitForEtcd(ctx context.Context) error {
	return kube.Until(ctx, "etcd", func(context.Context) error {
		conn, err := net.Dial("tcp", etcdAddress)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func apiServer(dir state.Dir, domain string) []string {
	return []string{
		"kube-apiserver",
		"--etcd-servers=http://" + etcdAddress,
		"--advertise-address=" + topology.Hub.String(),
		"--secure-port=" + strconv.Itoa(int(topology.APIServer.Port())),
		"--service-cluster-ip-range=" + topology.Services.String(),
		"--allow-privileged",
		"--authorization-mode=Node,RBAC",
		"--enable-admission-plugins=NodeRestriction",

		"--client-ca-file=" + dir.Config("ca.crt"),
		"--tls-cert-file=" + dir.Config("kube-apiserver.crt"),
		"--tls-private-key-file=" + dir.Config("kube-apiserver.key"),

		"--service-account-issuer=https://kubernetes.default.svc." + domain,
		"--service-account-key-file=" + dir.Config("service-account.key"),
		"--service-account-signing-key-file=" + dir.Config("service-account.key"),

		"--kubelet-certificate-authority=" + configure.KubeletAuthorities(dir),
		"--kubelet-client-certificate=" + dir.Config("kubelet-client.crt"),
		"--kubelet-client-key=" + dir.Config("kubelet-client.key"),
		"--kubelet-preferred-address-types=InternalIP",

		"--enable-aggregator-routing",
		"--requestheader-client-ca-file=" + dir.Config("front-proxy-ca.crt"),
		"--requestheader-allowed-names=" + configure.FrontProxyClient,
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=" + dir.Config(configure.FrontProxyClient+".crt"),
		"--proxy-client-key-file=" + dir.Config(configure.FrontProxyClient+".key"),
	}
}

func controllerManager(dir state.Dir) []string {
	return []string{
		"kube-controller-manager",
		"--kubeconfig=" + dir.Config("kube-controller-manager.kubeconfig"),
		"--leader-elect=false",
		"--secure-port=0",
		"--kube-api-qps=200", "--kube-api-burst=400",
		"--use-service-account-credentials",
		"--root-ca-file=" + dir.Config("ca.crt"),
		"--service-account-private-key-file=" + dir.Config("service-account.key"),
		"--cluster-signing-cert-file=" + dir.Config("ca.crt"),
		"--cluster-signing-key-file=" + dir.Config("ca.key"),
		"--flex-volume-plugin-dir=" + dir.Inside("volume-plugins"),
	}
}
