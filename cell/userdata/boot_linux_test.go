package userdata

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// The stand-in for curl fails, then gives a wrong file, then the right one.
var standIns = map[string]string{
	"curl": `for last; do :; done; printf '%s|%s|%s\n' "$last" "$https_proxy" "$no_proxy" >>"$ROOT/fetches"
case $(wc -l <"$ROOT/fetches") in 1) exit 7 ;; 2) cp "$ROOT/wrong.tar.gz" bundle.tar.gz ;; *) cp "$ROOT/right.tar.gz" bundle.tar.gz ;; esac`,
	"sleep":     `:`,
	"systemctl": `echo "$@" >>"$ROOT/systemctl"`,
}

func TestBootScript(t *testing.T) {
	g := NewWithT(t)
	root := t.TempDir()
	run := func(script string) {
		cmd := exec.CommandContext(t.Context(), "sh", "-euc", script)
		cmd.Dir, cmd.Env = root, []string{"ROOT=" + root, "PATH=" + root + "/path:" + os.Getenv("PATH")}
		out, err := cmd.CombinedOutput()
		g.Expect(err).NotTo(HaveOccurred(), string(out))
	}
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(root, name))
		g.Expect(err).NotTo(HaveOccurred())
		return string(content)
	}
	run("mkdir -p path etc/systemd/system; for f in right wrong; do touch $f; tar -czf $f.tar.gz $f; done")
	for name, body := range standIns {
		g.Expect(os.WriteFile(filepath.Join(root, "path", name), []byte("#!/bin/sh\n"+body), 0o755)).To(Succeed())
	}

	const awkward = "'\"$(false)`false`;\\&{{.}}#"
	agent := someAgent
	agent.Proxy = infrav1.CellProxy{URL: "http://proxy:3128/" + awkward, Except: []string{"*.a", "10.0.0.0/8"}}
	image := infrav1.CellImage{BundleURL: "https://b/" + awkward, BundleSHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(read("right.tar.gz"))))}
	source, err := bootScript(agent, image)
	g.Expect(err).NotTo(HaveOccurred())
	script := strings.NewReplacer("/etc/", root+"/etc/", "/opt/", root+"/opt/").Replace(string(source))

	run(script)
	fetches := strings.Repeat(image.BundleURL+"|"+agent.Proxy.URL+"|*.a,10.0.0.0/8\n", 3)
	g.Expect(read("fetches")).To(Equal(fetches))
	g.Expect(os.ReadDir(root + BundleDir)).To(ConsistOf(HaveField("Name()", "right"), HaveField("Name()", "SHA256")))
	g.Expect(read(ConfigFile)).To(ContainSubstring(`"cell":"c-1"`))
	g.Expect(read("systemctl")).To(ContainSubstring("nested-cell.service"))

	run(script)
	g.Expect(read("fetches")).To(Equal(fetches), "an image that has the bundle fetches nothing")

	run("echo other >" + root + BundleDir + "/SHA256")
	run(script)
	g.Expect(read("fetches")).NotTo(Equal(fetches), "an image that has another bundle fetches this one")
}
