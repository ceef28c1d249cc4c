package parts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestVersionsAreThoseOfTheModules(t *testing.T) {
	type pin struct {
		part   Part
		module string
	}
	pins := []pin{
		{Etcd, "go.etcd.io/etcd/server/v3"},
		{Containerd, "github.com/containerd/containerd/v2"},
		{Runc, "github.com/opencontainers/runc"},
		{CNI, "github.com/containernetworking/plugins"},
		{ECRCredentialProvider, "k8s.io/cloud-provider-aws"},
		{CoreDNS, "github.com/coredns/coredns"},
		{Enforcer, "github.com/cloudnativelabs/kube-router/v2"},
		{Clusterctl, "sigs.k8s.io/cluster-api"},
		{ClusterAPICore, "sigs.k8s.io/cluster-api"},
		{CertManager, "github.com/cert-manager/cert-manager"},
		{GatewayAPI, "sigs.k8s.io/gateway-api"},
		{OIDCIssuer, "github.com/zitadel/oidc/v3"},
		{Kwok, "sigs.k8s.io/kwok"},
		{Oldest.ControlPlane(), "k8s.io/kubernetes"},
		{Newest.ControlPlane(), "k8s.io/kubernetes"},
	}
	for _, release := range Releases {
		for _, part := range []Part{release.ControlPlane(), release.NodeAgents(), release.Kubectl()} {
			pins = append(pins, pin{part, "k8s.io/kubernetes"})
		}
	}
	for _, p := range pins {
		t.Run(p.part.Name, func(t *testing.T) {
			g := NewWithT(t)
			for _, file := range []string{"go.mod", "go.sum"} {
				g.Expect(os.ReadFile(filepath.Join("..", "..", p.part.Module, file))).
					To(MatchRegexp(`%s\s`, p.module+" "+p.part.Version), file)
			}
			if p.part.Conda != nil {
				g.Expect(p.part.Conda.Packages[0]).To(ContainSubstring("-" + strings.TrimPrefix(p.part.Version, "v") + "-"))
			}
		})
	}
}
