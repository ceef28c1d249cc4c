package distribution

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	psaapi "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	capiyaml "sigs.k8s.io/cluster-api/util/yaml"
	"sigs.k8s.io/yaml"
)

const root = "../.."

func read(g Gomega, path string) []byte {
	content, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	return content
}

func byKind(g Gomega, path string) map[string][]unstructured.Unstructured {
	objects, err := capiyaml.ToUnstructured(read(g, path))
	g.Expect(err).NotTo(HaveOccurred())
	kinds := map[string][]unstructured.Unstructured{}
	for _, obj := range objects {
		kinds[obj.GetKind()] = append(kinds[obj.GetKind()], obj)
	}
	return kinds
}

func TestWriteRepository(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(WriteRepository(dir, Options{Root: root, Registry: "localhost:5000/team", Version: "v0.1.7"})).To(Succeed())
	controlPlane := filepath.Join(dir, "control-plane-nested/v0.1.7/control-plane-components.yaml")
	infrastructure := filepath.Join(dir, "infrastructure-nested/v0.1.7/infrastructure-components.yaml")

	var config map[string][]configEntry
	g.Expect(yaml.Unmarshal(read(g, filepath.Join(dir, "clusterctl.yaml")), &config)).To(Succeed())
	g.Expect(config["providers"]).To(ConsistOf(configEntry{"nested", "ControlPlaneProvider", controlPlane}, configEntry{"nested", "InfrastructureProvider", infrastructure}))
	for _, file := range []string{"control-plane-nested/v0.1.7/metadata.yaml", "infrastructure-nested/v0.1.7/metadata.yaml", "infrastructure-nested/v0.1.7/cluster-template.yaml"} {
		g.Expect(filepath.Join(dir, file)).To(BeARegularFile())
	}
	g.Expect(regexp.MustCompile(`\$[{$]\w*`).FindAllString(string(read(g, controlPlane)), -1)).To(HaveEach("${"+RegistryVariable), "clusterctl would substitute it")

	product, templates := byKind(g, controlPlane), byKind(g, infrastructure)
	g.Expect(product["Namespace"]).To(HaveLen(1))
	g.Expect(templates).To(HaveLen(1))
	g.Expect(templates["Namespace"][0].GetName()).NotTo(Equal(product["Namespace"][0].GetName()))
	for _, obj := range append(product["ClusterRole"], product["ClusterRoleBinding"]...) {
		g.Expect(obj.GetName()).To(HavePrefix("nested-system-"), "clusterctl delete would leave it")
	}
	crds, err := os.ReadDir(filepath.Join(root, "config/crd/bases"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(product["CustomResourceDefinition"]).To(HaveLen(len(crds)), "config/crd/kustomization.yaml must list every CRD")
	for _, crd := range product["CustomResourceDefinition"] {
		g.Expect(crd.GetLabels()).To(HaveKeyWithValue("cluster.x-k8s.io/v1beta2", "v1alpha1"))
	}

	security, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(product["Deployment"]).To(HaveLen(len(Programs)+1), "one for each program, and the waker")
	for _, obj := range product["Deployment"] {
		var deployment appsv1.Deployment
		g.Expect(apiruntime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &deployment)).To(Succeed())
		pod := deployment.Spec.Template
		container, image, args := "manager", deployment.Name, ContainElement("--image-registry=${NESTED_REGISTRY:=registry.k8s.io}")
		if deployment.Name == "nested-waker" {
			container, image, args = "waker", "nested-manager", BeEmpty()
		}
		g.Expect(pod.Spec.Containers).To(ConsistOf(And(HaveField("Name", container),
			HaveField("Image", "${NESTED_REGISTRY:=localhost:5000/team}/"+image+":v0.1.7"), HaveField("Args", args))))
		restricted := psaapi.LevelVersion{Level: psaapi.LevelRestricted, Version: psaapi.LatestVersion()}
		g.Expect(security.EvaluatePod(restricted, &pod.ObjectMeta, &pod.Spec)).To(HaveEach(HaveField("Allowed", true)))
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, o := range map[string]Options{
		"vMAJOR.MINOR.PATCH": {Root: root, Version: "0.1.0"},
		"no release series":  {Root: root, Version: "v9.0.0"},
		"no image name":      {Root: root, Registry: "https://example.com/Team"},
		"metadata.yaml":      {Root: t.TempDir()},
	} {
		NewWithT(t).Expect(WriteRepository(t.TempDir(), o)).To(MatchError(ContainSubstring(want)))
	}
}

func TestPush(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	// Empty programs stand in for the real ones, which take long to link and compress.
	checkout := fstest.MapFS{"go.mod": {Data: []byte("module example.com/empty\n")}, metadataFile: {Data: read(g, filepath.Join(root, metadataFile))}}
	for _, program := range Programs {
		checkout["cmd/"+program+"/main.go"] = &fstest.MapFile{Data: []byte("package main\nfunc main() {}\n")}
	}
	o := Options{Root: t.TempDir(), Registry: strings.TrimPrefix(server.URL, "http://") + "/team"}
	g.Expect(os.CopyFS(o.Root, checkout)).To(Succeed())

	g.Expect(Push(t.Context(), o, []string{runtime.GOARCH}, io.Discard)).To(Succeed())
	for _, program := range Programs {
		tag, err := name.NewTag(o.Image(program))
		g.Expect(err).NotTo(HaveOccurred())
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(validate.Image(image)).To(Succeed())
		g.Expect(image.ConfigFile()).To(HaveField("Config.Entrypoint", ConsistOf("/"+program)))
	}
}
