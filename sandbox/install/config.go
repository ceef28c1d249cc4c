package install

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/certs"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/images"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

const (
	webhookHost = "capi-webhook-service.capi-system.svc"
	coreType    = "CoreProvider"
)

// config is clusterctl's configuration file. Bytes are written in base64, as the manifests want them.
type config struct {
	Providers   []provider  `json:"providers"`
	CertManager certManager `json:"cert-manager"`

	ClusterTopology string `json:"CLUSTER_TOPOLOGY"`
	CoreImage       string `json:"SANDBOX_CORE_IMAGE"`
	WebhookCA       []byte `json:"SANDBOX_WEBHOOK_CA"`
	WebhookCert     []byte `json:"SANDBOX_WEBHOOK_CERT"`
	WebhookKey      []byte `json:"SANDBOX_WEBHOOK_KEY"`
}

type certManager struct {
	// ExternallyProvisioned keeps clusterctl from ever downloading cert-manager.
	ExternallyProvisioned string `json:"externallyProvisioned"`
}

type provider struct {
	Name string `json:"name"`
	Type string `json:"type"`
	URL  string `json:"url"`
}

// writeConfig writes a release's configuration to another file or the same, with Cluster API core added from its files.
func (i Installer) writeConfig(from, to, core string) error {
	repository := i.Dir.Join("repositories", "upstream", "cluster-api", parts.ClusterAPICore.Version)
	for _, name := range []string{coreComponents, metadata} {
		if err := state.Link(filepath.Join(repository, name), filepath.Join(core, name), 0o644); err != nil {
			return err
		}
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	var c config
	if err := yaml.Unmarshal(content, &c); err != nil {
		return err
	}
	c.Providers = append(slices.DeleteFunc(c.Providers, func(p provider) bool { return p.Type == coreType }),
		provider{Name: "cluster-api", Type: coreType, URL: filepath.Join(repository, coreComponents)})
	c.CertManager.ExternallyProvisioned = "true"
	c.ClusterTopology, c.CoreImage = "true", images.ClusterAPICore

	// The certificate matters only to the run that installs core, and that run installs its authority with it.
	ca, err := certs.NewAuthority("sandbox-webhook-ca")
	if err != nil {
		return err
	}
	pair, err := ca.Issue(certs.Subject{Name: webhookHost, Hosts: []string{webhookHost}})
	if err != nil {
		return err
	}
	c.WebhookCA, c.WebhookCert, c.WebhookKey = ca.Cert, pair.Cert, pair.Key

	if content, err = yaml.Marshal(c); err != nil {
		return err
	}
	return state.Write(to, bytes.NewReader(content), 0o600)
}

func configHome(dir state.Dir) string { return dir.Join("clusterctl") }
