// Package config writes the configuration of a cell's containerd, kubelet and kube-proxy.
package config

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"text/template"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

// RuntimeSocket is where containerd listens by default, and where the kubelet looks for it to gather usage figures.
const RuntimeSocket = "/run/containerd/containerd.sock"

//go:embed templates
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{"quote": quote}).ParseFS(files, "templates/*"))

// quote returns a quoted string that JSON, YAML and TOML all read the same way.
func quote(s string) (string, error) {
	quoted, err := json.Marshal(s)
	return string(quoted), err
}

// Cell is all that the configuration depends on.
type Cell struct {
	link.Welcome
	// Dir is where the files are written. DropIns holds the image's own settings, and Programs the bundle's programs.
	Dir, DropIns, Programs string
	// Credential is the file with the certificate and key that the agent, the kubelet and kube-proxy share.
	Credential      string
	Facade, Kubelet netip.AddrPort
	ResolvConf      string
	MTU             int
	// Systemd says that systemd manages the cgroups.
	Systemd bool
}

// File is the path of a file that Write writes.
func (c Cell) File(name string) string { return filepath.Join(c.Dir, name) }

// DropIn is the path of settings that the image may have.
func (c Cell) DropIn(name string) string { return filepath.Join(c.DropIns, name) }

// Write writes every file.
func (c Cell) Write() error {
	for _, name := range []string{"containerd.toml", "cni/cni.conflist", "kubelet.yaml", "kube-proxy.yaml", "kubeconfig", "credential-providers.yaml"} {
		var content bytes.Buffer
		if err := templates.ExecuteTemplate(&content, filepath.Base(name), c); err != nil {
			return err
		}
		if err := write(c.File(name), content.Bytes()); err != nil {
			return err
		}
	}
	if err := c.writeRegistries(); err != nil {
		return err
	}
	// The kubelet does not start without its directory of drop-ins.
	if err := os.MkdirAll(c.DropIn("kubelet.d"), 0o755); err != nil {
		return err
	}
	return mergeInto(c.File("kube-proxy.yaml"), c.DropIn("kube-proxy.d/*.yaml"))
}

func (c Cell) writeRegistries() error {
	if err := os.RemoveAll(c.File("registries")); err != nil {
		return err
	}
	for _, registry := range c.Registries {
		dir := filepath.Join(c.File("registries"), registry.Host)
		if registry.CA != "" {
			path := filepath.Join(dir, "ca.pem")
			if err := write(path, []byte(registry.CA)); err != nil {
				return err
			}
			registry.CA = path
		}
		var hosts bytes.Buffer
		if err := templates.ExecuteTemplate(&hosts, "hosts.toml", registry); err != nil {
			return err
		}
		if err := write(filepath.Join(dir, "hosts.toml"), hosts.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

// mergeInto merges drop-in files into kube-proxy's configuration. Unlike containerd and the kubelet, it cannot do that
// itself.
func mergeInto(path, pattern string) error {
	dropIns, err := filepath.Glob(pattern)
	if err != nil {
		return err
	}
	merged := []byte("{}")
	for _, file := range append([]string{path}, dropIns...) {
		content, err := os.ReadFile(file)
		if err == nil {
			content, err = yaml.YAMLToJSON(content)
		}
		if err == nil && string(content) != "null" {
			merged, err = jsonpatch.MergePatch(merged, content)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	return write(path, merged)
}

func write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
