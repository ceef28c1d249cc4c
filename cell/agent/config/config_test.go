package config

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

func someCell(t *testing.T) Cell {
	loopback := netip.MustParseAddrPort("127.0.0.1:1")
	return Cell{
		Welcome: link.Welcome{NodeName: "cells", Instance: infrav1.CellInstance{PodIP: "10.0.0.5"}},
		Dir:     t.TempDir(), DropIns: t.TempDir(), Programs: t.TempDir(), Facade: loopback, Kubelet: loopback,
	}
}

func TestTheKubeletKnowsEveryFieldAndTextStaysText(t *testing.T) {
	g, c := NewWithT(t), someCell(t)
	c.GPUs, c.ClusterDNS, c.ClusterDomain = 1, []string{"10.0.0.10", "10.0.0.11"}, "a\"\nreadOnlyPort: 1"
	g.Expect(c.Write()).To(Succeed())
	content, err := os.ReadFile(c.File("kubelet.yaml"))
	g.Expect(err).NotTo(HaveOccurred())
	var kubelet kubeletv1beta1.KubeletConfiguration
	g.Expect(yaml.UnmarshalStrict(content, &kubelet)).To(Succeed())
	g.Expect(kubelet).To(And(HaveField("ClusterDNS", c.ClusterDNS), HaveField("ClusterDomain", c.ClusterDomain)))
}

func TestKubeProxysDropInsAreMergedInOrder(t *testing.T) {
	g, c := NewWithT(t), someCell(t)
	for name, content := range map[string]string{"1": "iptables: {syncPeriod: 1s}", "2": "iptables: {syncPeriod: 2s}", "3": "# Nothing."} {
		g.Expect(write(c.DropIn("kube-proxy.d/"+name+".yaml"), []byte(content))).To(Succeed())
	}
	g.Expect(c.Write()).To(Succeed())
	g.Expect(os.ReadFile(c.File("kube-proxy.yaml"))).To(And(ContainSubstring(`"syncPeriod":"2s"`), ContainSubstring(`"localhostNodePorts":false`)))

	g.Expect(write(c.DropIn("kube-proxy.d/4.yaml"), []byte("{"))).To(Succeed())
	g.Expect(c.Write()).To(MatchError(ContainSubstring("4.yaml")))
}

func TestTheECRProviderIsUsedIfPresent(t *testing.T) {
	g, c := NewWithT(t), someCell(t)
	used := ContainElement("--image-credential-provider-bin-dir=" + c.Programs)
	g.Expect(c.KubeletArgs()).NotTo(used)
	g.Expect(write(filepath.Join(c.Programs, "ecr-credential-provider"), nil)).To(Succeed())
	g.Expect(c.KubeletArgs()).To(used)
}
