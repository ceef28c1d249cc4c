//go:build e2e && linux

package sandbox_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
)

const onNode1 = `
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  nodeName: node-1
  restartPolicy: Never
  securityContext: {runAsUser: 4321}
  containers:
  - {name: main, image: %q, imagePullPolicy: %s, command: [%s], securityContext: {readOnlyRootFilesystem: true}}
`

func TestLoadReplacesAnImageOnTheNodes(t *testing.T) {
	g := up(t)
	const name = "registry.example/team/app:v1"
	for _, greeting := range []string{"first", "second"} {
		layer := ociimage.Layer{"/greeting": ociimage.Data([]byte(greeting))}
		g.Expect(layer.AddProgram(t.Context(), "/bin/cat", "/bin/cat")).To(Succeed())
		image, err := ociimage.Spec{Name: name, Layers: []ociimage.Layer{layer}}.Build()
		g.Expect(err).NotTo(HaveOccurred())
		archive := filepath.Join(t.TempDir(), "app.tar")
		g.Expect(tarball.WriteToFile(archive, image.Tag, image)).To(Succeed())

		g.Expect(output(sandbox("load", archive))).To(Equal("Loaded " + name))

		apply(g, onNode1, greeting, name, "IfNotPresent", "cat, /greeting")
		g.Expect(logOf(g, greeting)).To(Equal(greeting))
	}
}

func TestAnAbsentImageFailsToPull(t *testing.T) {
	g := up(t)
	apply(g, onNode1, "absent", "registry.example/absent:v1", "IfNotPresent", "main")
	g.Eventually(field("pod/absent", ".status.containerStatuses[0].state.waiting")).
		Should(And(MatchRegexp("ErrImagePull|ImagePullBackOff"), ContainSubstring("not found")))
}

func TestControlPlaneImagesRunAsAnyUser(t *testing.T) {
	g := up(t)
	etcd := parts.Etcd.Version[1:]
	programs := []struct{ name, tag, says string }{
		{"etcd", etcd + "-0", "etcd Version: " + etcd},
		{"kube-apiserver", parts.Super.Version, "Kubernetes " + parts.Super.Version},
		{"kube-controller-manager", parts.Super.Version, "Kubernetes " + parts.Super.Version},
		{"kube-scheduler", parts.Super.Version, "Kubernetes " + parts.Super.Version},
	}
	for _, p := range programs {
		apply(g, onNode1, p.name, fmt.Sprintf("registry.k8s.io/%s:%s", p.name, p.tag), "Always", p.name+", --version")
	}
	for _, p := range programs {
		g.Expect(logOf(g, p.name)).To(ContainSubstring(p.says))
	}
}
