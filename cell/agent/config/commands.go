package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// ContainerdArgs are containerd's arguments.
func (c Cell) ContainerdArgs() []string { return []string{"--config=" + c.File("containerd.toml")} }

// KubeProxyArgs are kube-proxy's arguments.
func (c Cell) KubeProxyArgs() []string { return []string{"--config=" + c.File("kube-proxy.yaml")} }

// KubeletArgs are the kubelet's arguments.
func (c Cell) KubeletArgs() []string {
	args := []string{
		"--config=" + c.File("kubelet.yaml"), "--config-dir=" + c.DropIn("kubelet.d"), "--kubeconfig=" + c.File("kubeconfig"),
		"--hostname-override=" + c.NodeName, "--node-ip=" + c.Instance.HostIP,
		"--node-labels=" + labels.Set{
			corev1.LabelTopologyRegion: c.Instance.Region, corev1.LabelTopologyZone: c.Zone, corev1.LabelInstanceTypeStable: c.Type,
		}.String(),
	}
	if _, err := os.Stat(filepath.Join(c.Programs, "ecr-credential-provider")); err == nil {
		args = append(args,
			"--image-credential-provider-config="+c.File("credential-providers.yaml"), "--image-credential-provider-bin-dir="+c.Programs)
	}
	return args
}

// ProxyEnv is the environment of a program that goes through the proxy, but not to the given hosts.
func ProxyEnv(proxy infrav1.CellProxy, direct ...string) []string {
	if proxy.URL == "" {
		return nil
	}
	return []string{"HTTP_PROXY=" + proxy.URL, "HTTPS_PROXY=" + proxy.URL, "NO_PROXY=" + strings.Join(slices.Concat(proxy.Except, direct), ",")}
}
