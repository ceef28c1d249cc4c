package parts

import (
	"path"
	"strings"
)

// Kubernetes is one release of Kubernetes.
type Kubernetes struct {
	Version string
	Commit  string
	// Module is the directory that pins k8s.io/kubernetes and its staging modules.
	Module string
	// Server, Node and Client are conda-forge's packages as FILE#SHA256, where it has the release.
	Server, Node, Client string
}

// Releases lists the versions that every sandbox has. The super cluster runs the first.
var Releases = []Kubernetes{
	{
		Version: "v1.34.3",
		Commit:  "df11db1c0f08fab3c0baee1e5ce6efbf816af7f1",
		Module:  "hack/parts/kubernetes-1.34",
		Server:  "kubernetes-server-1.34.3-h6950dcc_0.conda#631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
		Node:    "kubernetes-node-1.34.3-h6950dcc_0.conda#d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
		Client:  "kubernetes-client-1.34.3-h6950dcc_0.conda#1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
	},
}

// Oldest and Newest are the ends of what tenants can run. Only their control planes are pinned, and a sandbox gets them on
// request.
var (
	Oldest = Kubernetes{
		Version: "v1.33.4",
		Commit:  "74cdb4273add43f53ddcad2de8ea9fd93c810dc4",
		Module:  "hack/parts/kubernetes-1.33",
		Server:  "kubernetes-server-1.33.4-hc050d84_0.conda#a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9",
	}
	Newest = Kubernetes{Version: "v1.37.3", Module: "hack/parts/kubernetes-1.37"}
)

// Super is the release of the sandbox's own cluster.
var Super = Releases[0]

// ControlPlane is kube-apiserver, kube-controller-manager and kube-scheduler.
func (k Kubernetes) ControlPlane() Part {
	return k.part("kubernetes-server", k.Server, "cmd/kube-apiserver", "cmd/kube-controller-manager", "cmd/kube-scheduler")
}

// NodeAgents is kubelet and kube-proxy.
func (k Kubernetes) NodeAgents() Part {
	return k.part("kubernetes-node", k.Node, "cmd/kubelet", "cmd/kube-proxy")
}

// Kubectl is kubectl.
func (k Kubernetes) Kubectl() Part {
	return k.part("kubectl", k.Client, "cmd/kubectl")
}

// Agnhost is the program of upstream's test image of that name.
func (k Kubernetes) Agnhost() Part {
	p := k.part("agnhost", "", "test/images/agnhost")
	p.Stamp["main.Version"] = AgnhostVersion
	return p
}

// E2E is upstream's end-to-end suite, and the ginkgo that runs it in parallel.
func (k Kubernetes) E2E() Part {
	p := k.part("e2e", "")
	p.Programs = map[string]string{"e2e.test": "k8s.io/kubernetes/test/e2e", "ginkgo": "github.com/onsi/ginkgo/v2/ginkgo"}
	return p
}

// NoNewPrivs is the program of upstream's test image of that name.
func (k Kubernetes) NoNewPrivs() Part {
	return k.part("nonewprivs", "", "test/images/nonewprivs")
}

// SampleAPIServer is upstream's example of an aggregated API server.
func (k Kubernetes) SampleAPIServer() Part {
	p := k.part("sample-apiserver", "")
	p.Programs["sample-apiserver"] = "k8s.io/sample-apiserver"
	return p
}

func (k Kubernetes) part(name, condaPackage string, mains ...string) Part {
	p := Part{
		Name:     name,
		Version:  k.Version,
		Module:   k.Module,
		Programs: map[string]string{},
		Stamp:    gitStamp(k.Version, "k8s.io/component-base/version", "k8s.io/client-go/pkg/version"),
	}
	p.Stamp["k8s.io/component-base/version.gitCommit"] = k.Commit
	p.Stamp["k8s.io/client-go/pkg/version.gitCommit"] = k.Commit
	conda := &Conda{Packages: []string{condaPackage}}
	for _, main := range mains {
		p.Programs[path.Base(main)] = "k8s.io/kubernetes/" + main
		conda.Programs = append(conda.Programs, "bin/"+path.Base(main))
	}
	if condaPackage != "" {
		p.Conda = conda
	}
	return p
}

// gitStamp sets the version variables that Kubernetes projects share.
func gitStamp(version string, packages ...string) map[string]string {
	numbers := strings.Split(strings.TrimPrefix(version, "v"), ".")
	stamp := map[string]string{}
	for _, pkg := range packages {
		stamp[pkg+".gitVersion"] = version
		stamp[pkg+".gitMajor"] = numbers[0]
		stamp[pkg+".gitMinor"] = numbers[1]
		stamp[pkg+".gitTreeState"] = "archive"
	}
	return stamp
}
