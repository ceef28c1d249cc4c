package parts

import "github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/debian"

// Each version here repeats the one in the part's go.mod, and a test holds them together.
const (
	// AgnhostVersion is the tag that the super cluster's release gives its test image.
	AgnhostVersion = "2.56"

	clusterAPIVersion = "v1.14.2"
	containerdVersion = "v2.2.10"
)

// Etcd is the etcd server.
var Etcd = Part{
	Name:     "etcd",
	Version:  "v3.6.17",
	Module:   "hack/parts/etcd",
	Programs: map[string]string{"etcd": "go.etcd.io/etcd/server/v3"},
	// The version is in the source. A module has no commit, so its tag stands in.
	Stamp: map[string]string{"go.etcd.io/etcd/api/v3/version.GitSHA": "v3.6.17"},
}

// Containerd is containerd and its runc shim.
var Containerd = Part{
	Name:    "containerd",
	Version: containerdVersion,
	Module:  "hack/parts/containerd",
	Programs: map[string]string{
		"containerd":              "github.com/containerd/containerd/v2/cmd/containerd",
		"containerd-shim-runc-v2": "github.com/containerd/containerd/v2/cmd/containerd-shim-runc-v2",
	},
	Stamp: map[string]string{"github.com/containerd/containerd/v2/version.Version": containerdVersion},
}

// Runc is runc, with seccomp, which pods that ask for the default profile cannot start without.
var Runc = Part{
	Name:     "runc",
	Version:  "v1.4.1",
	Module:   "hack/parts/runc",
	Programs: map[string]string{"runc": "github.com/opencontainers/runc"},
	Tags:     []string{"seccomp"},
	CgoNeeds: []debian.Package{
		{Name: "gcc", File: "gcc"},
		{Name: "libc6-dev", File: "/usr/include/stdlib.h"},
		{Name: "pkg-config", File: "pkg-config"},
		{Name: "libseccomp-dev", File: "/usr/include/seccomp.h"},
	},
	Conda: &Conda{
		Packages: []string{
			"runc-1.4.1-hc050d84_0.conda#6966bf948a415cb97c4858720245dfe7083d9ecbd3a5260671bb65f92c891250",
			"libseccomp-2.6.0-hb03c661_0.conda#5702c323cc6e1b9327f4f2aad32269301a4189944cdc847ee3ac9d6f96694d24",
		},
		Programs:  []string{"bin/runc"},
		Libraries: []string{"lib/libseccomp.so.2"},
	},
}

// CNI is the network plugins that the nodes and cells use.
var CNI = Part{
	Name:    "cni-plugins",
	Version: "v1.3.0",
	Module:  "hack/parts/cni",
	Programs: map[string]string{
		"ptp":        "github.com/containernetworking/plugins/plugins/main/ptp",
		"loopback":   "github.com/containernetworking/plugins/plugins/main/loopback",
		"host-local": "github.com/containernetworking/plugins/plugins/ipam/host-local",
		"static":     "github.com/containernetworking/plugins/plugins/ipam/static",
		"portmap":    "github.com/containernetworking/plugins/plugins/meta/portmap",
	},
	Stamp: map[string]string{"github.com/containernetworking/plugins/pkg/utils/buildversion.BuildVersion": "v1.3.0"},
	Conda: &Conda{
		Packages: []string{"cni-plugins-1.3.0-ha8f183a_0.conda#0bc7985c802700112d0e6de90bebf300518a7bf68d2767b5654ce7f90bc98245"},
		Programs: []string{"lib/cni/ptp", "lib/cni/loopback", "lib/cni/host-local", "lib/cni/static", "lib/cni/portmap"},
	},
}

// ECRCredentialProvider is the program with which a kubelet pulls from ECR.
var ECRCredentialProvider = Part{
	Name:     "ecr-credential-provider",
	Version:  "v1.34.4",
	Module:   "hack/parts/ecr-credential-provider",
	Programs: map[string]string{"ecr-credential-provider": "k8s.io/cloud-provider-aws/cmd/ecr-credential-provider"},
}

// CoreDNS is CoreDNS with the plugins that its module's main.go lists.
var CoreDNS = Part{
	Name:     "coredns",
	Version:  "v1.13.2",
	Module:   "hack/parts/coredns",
	Programs: map[string]string{"coredns": "."},
}

// Enforcer is kube-router's NetworkPolicy controller.
var Enforcer = Part{Name: "enforcer", Version: "v2.10.0", Module: "hack/parts/enforcer", Programs: map[string]string{"enforcer": "."}}

// Clusterctl is clusterctl.
var Clusterctl = clusterAPI("clusterctl", "sigs.k8s.io/cluster-api/cmd/clusterctl")

// ClusterAPICore is the manager of Cluster API's core provider.
var ClusterAPICore = clusterAPI("cluster-api-controller", "sigs.k8s.io/cluster-api/core")

// CertManager has no programs: only its source is used, for the CRDs.
var CertManager = Part{Name: "cert-manager", Version: "v1.21.1", Module: "hack/parts/cert-manager"}

func clusterAPI(name, main string) Part {
	return Part{
		Name:     name,
		Version:  clusterAPIVersion,
		Module:   "hack/parts/cluster-api",
		Programs: map[string]string{name: main},
		Stamp:    gitStamp(clusterAPIVersion, "sigs.k8s.io/cluster-api/version"),
	}
}

// GatewayAPI has no programs either.
var GatewayAPI = Part{Name: "gateway-api", Version: "v1.5.1", Module: "hack/parts/gateway-api"}

// OIDCIssuer is Zitadel's OpenID provider.
var OIDCIssuer = Part{Name: "oidc-issuer", Version: "v3.55.1", Module: "hack/parts/oidc-issuer", Programs: map[string]string{"oidc-issuer": "."}}

// Kwok plays the kubelets of the benchmark's nodes.
var Kwok = Part{Name: "kwok", Version: "v0.8.0", Module: "hack/parts/kwok", Programs: map[string]string{"kwok": "sigs.k8s.io/kwok/cmd/kwok"}}

// Pause is the sandbox's own program for the pause image.
var Pause = Part{Name: "pause", Version: "local", Module: "sandbox/cmd/pause", Programs: map[string]string{"pause": "."}}

// RuncShim is the sandbox's own wrapper of runc.
var RuncShim = Part{
	Name: "runc-shim", Version: "local", Module: "sandbox/cmd/runc-shim", Programs: map[string]string{"runc-shim": "."},
}
