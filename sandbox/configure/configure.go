// Package configure writes the credentials and configuration files of a new cluster, and renders its add-ons.
package configure

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"text/template"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/images"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/storage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

//go:embed templates
var files embed.FS

var templates = template.Must(template.ParseFS(files, "templates/*"))

// Cluster is what differs from one sandbox to the next.
type Cluster struct {
	Dir    state.Dir
	Domain string
	// Target is empty for the super cluster.
	Target string
}

// Config returns the path of one of the cluster's own files.
func (c Cluster) Config(name string) string { return c.Dir.Config(c.layout().Own(name)) }

func (c Cluster) layout() topology.Cluster { return topology.Named(c.Target) }

// values is what a template sees.
type values struct {
	Cluster
	Node                                  topology.Node
	Nodes                                 []topology.Node
	Hub, DNS                              netip.Addr
	Registry                              netip.AddrPort
	Pods                                  netip.Prefix
	PauseImage, CoreDNSImage, Provisioner string
}

// ExecResolvConf is the resolv.conf of a command that is run on the sandbox's network.
func ExecResolvConf(dir state.Dir) string { return dir.Join("resolv.conf") }

// CellImage holds the drop-ins that every machine of the local cloud boots with.
func CellImage(dir state.Dir) string { return dir.Config("cell-image") }

// Write writes every file. The host's kubeconfig points at hostEndpoint, a host and port.
func (c Cluster) Write(hostEndpoint string) error {
	if err := os.MkdirAll(c.Dir.Inside(), 0o700); err != nil {
		return err
	}
	err := c.writeFiles([]file{
		{path: ExecResolvConf(c.Dir), template: "exec-resolv.conf"},
		{path: c.Dir.Config("resolv.conf"), template: "node-resolv.conf"},
		{path: c.Dir.Config("Corefile"), template: "outside.Corefile"},
		{path: c.Dir.Config("registries/_default/hosts.toml"), template: "hosts.toml"},
		{path: CellImage(c.Dir) + "/containerd.d/sandbox.toml", template: "unprivileged-containerd.toml"},
		{path: CellImage(c.Dir) + "/kubelet.d/sandbox.conf", template: "cell-kubelet.yaml"},
		{path: CellImage(c.Dir) + "/kube-proxy.d/sandbox.yaml", template: "unprivileged-kube-proxy.yaml"},
	})
	for _, layout := range topology.Clusters {
		c.Target = layout.Name
		err = errors.Join(err, c.writeFiles(c.nodeFiles()), c.writeCredentials(hostEndpoint))
	}
	return err
}

type file struct {
	path, template string
	node           topology.Node
}

func (c Cluster) nodeFiles() []file {
	all := []file{{path: c.Config("kube-proxy.yaml"), template: "kube-proxy.yaml"}}
	for _, node := range c.layout().Nodes {
		all = append(all,
			file{c.Config(node.Name + "/containerd.toml"), "containerd.toml", node},
			file{c.Config(node.Name + "/kubelet.yaml"), "kubelet.yaml", node},
			file{c.Config(node.Name + "/cni/10-sandbox.conflist"), "cni.json", node},
		)
	}
	return all
}

func (c Cluster) writeFiles(all []file) error {
	for _, f := range all {
		content, err := c.render(f.template, f.node)
		if err != nil {
			return err
		}
		if err := state.Write(f.path, bytes.NewReader(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// Addons returns the manifests of the default StorageClass and, but for a target, of cluster DNS.
func (c Cluster) Addons() ([]byte, error) {
	return c.render("addons.yaml", topology.Node{})
}

func (c Cluster) render(name string, node topology.Node) ([]byte, error) {
	var out bytes.Buffer
	err := templates.ExecuteTemplate(&out, name, values{
		Cluster: c, Node: node, Nodes: c.layout().Nodes,
		Hub: topology.Hub, DNS: topology.DNS, Registry: topology.Registry, Pods: c.layout().Pods,
		PauseImage: images.Pause, CoreDNSImage: images.CoreDNS, Provisioner: storage.Name,
	})
	if err != nil {
		return nil, fmt.Errorf("rendering %s: %w", name, err)
	}
	return out.Bytes(), nil
}
