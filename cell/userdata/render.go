package userdata

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"
	"text/template"

	"al.essio.dev/pkg/shellescape"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// Where things are in a VM.
const (
	// ConfigFile holds the Agent.
	ConfigFile = "/etc/nested-cell/agent.json"
	// BundleDir is where the bundle is unpacked. The file SHA256 there holds its digest.
	BundleDir = "/opt/nested-cell"
)

// maxSize is EC2's limit.
const maxSize = 16 << 10

const (
	// The parts are in base64, which has no dash.
	boundary = "nested-cell"
	// cloud-init runs scripts in the order of their names, and calls that of a cloud-config "runcmd".
	extraName, bootName = "extra", "zz-nested-cell"
	scriptType          = "text/x-shellscript"
)

//go:embed boot.sh.tmpl
var bootSource string

var boot = template.Must(template.New("boot").
	Funcs(template.FuncMap{"quote": shellescape.Quote, "join": strings.Join}).Parse(bootSource))

// Render returns user data for cloud-init that runs extra, a cloud-config document or a script, and then starts the
// agent. The same arguments give the same bytes.
//
// Our own part is a script, so that no cloud-config is merged with it.
func Render(agent Agent, image infrav1.CellImage, extra string) ([]byte, error) {
	script, err := bootScript(agent, image)
	if err != nil {
		return nil, err
	}
	message := fmt.Appendf(nil, "Content-Type: multipart/mixed; boundary=%q\nMIME-Version: 1.0\n\n", boundary)
	switch {
	case strings.HasPrefix(extra, "#cloud-config"):
		message = appendPart(message, extraName, "text/cloud-config", []byte(extra))
	case strings.HasPrefix(extra, "#!"):
		message = appendPart(message, extraName, scriptType, []byte(extra))
	case extra != "":
		return nil, errors.New("cloudInit must begin with #cloud-config or #!") //nolint:revive,staticcheck // The mark is quoted.
	}
	message = appendPart(message, bootName, scriptType, script)

	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	if _, err := fmt.Fprintf(zip, "%s--%s--\n", message, boundary); err != nil {
		return nil, err
	}
	if err := zip.Close(); err != nil {
		return nil, err
	}
	if out.Len() > maxSize {
		return nil, fmt.Errorf("the user data has %d bytes and the limit is %d: shorten the class's cloudInit", out.Len(), maxSize)
	}
	return out.Bytes(), nil
}

func bootScript(agent Agent, image infrav1.CellImage) ([]byte, error) {
	// JSON has no line break, so it cannot end the here-document that it is in.
	config, err := json.Marshal(agent)
	if err != nil {
		return nil, err
	}
	values := struct {
		Agent, ConfigDir, ConfigFile, BundleDir string
		Image                                   infrav1.CellImage
		Proxy                                   *infrav1.CellProxy
	}{string(config), path.Dir(ConfigFile), ConfigFile, BundleDir, image, nil}
	if agent.Proxy.URL != "" {
		values.Proxy = &infrav1.CellProxy{URL: withPort(agent.Proxy.URL), Except: agent.Proxy.Except}
	}
	var script bytes.Buffer
	err = boot.Execute(&script, values)
	return script.Bytes(), err
}

// withPort spells out port 80, as curl would take 1080 for a proxy.
func withPort(proxy string) string {
	parsed, err := url.Parse(proxy)
	if err != nil || parsed.Scheme != "http" || parsed.Port() != "" {
		return proxy
	}
	return "http://" + net.JoinHostPort(parsed.Hostname(), "80")
}

func appendPart(message []byte, name, kind string, content []byte) []byte {
	message = fmt.Appendf(message,
		"--%s\nContent-Type: %s\nContent-Transfer-Encoding: base64\nContent-Disposition: attachment; filename=%q\n\n",
		boundary, kind, name)
	// MIME's lines have at most 76 characters.
	for line := range slices.Chunk(content, 57) {
		message = append(base64.StdEncoding.AppendEncode(message, line), '\n')
	}
	return message
}
