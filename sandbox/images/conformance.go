package images

import (
	"context"
	"os"
	"path/filepath"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/ociimage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/parts"
)

const documentRoot = "/usr/local/apache2/htdocs"

// CommonTests returns the stand-ins that most of upstream's tests pull beside those of Base. They compile nothing.
func CommonTests(ctx context.Context, cache parts.Cache) ([]ociimage.Image, error) {
	shell, err := busyboxLayer(ctx)
	if err != nil {
		return nil, err
	}
	// Debian's busybox shell drops variables with a dash in their name. The published one keeps them, as bash does, so
	// bash is the sh on PATH. /bin/sh stays busybox's, for scripts that rely on its wording.
	bash := ociimage.Layer{"/usr/bin/sh": ociimage.Link("/bin/bash")}
	if err := bash.AddProgram(ctx, "/bin/bash", agnhostTools["/bin/bash"].Path()); err != nil {
		return nil, err
	}
	tools, err := agnhostLayer(ctx, cache)
	if err != nil {
		return nil, err
	}
	specs := []ociimage.Spec{
		{Name: testImages + "busybox:1.37.0-1", Layers: []ociimage.Layer{shell, bash}, Cmd: []string{"sh"}},
		{Name: testImages + "jessie-dnsutils:1.7", Layers: []ociimage.Layer{shell, tools}, Cmd: []string{"bash"}},
	}
	for _, name := range []string{"httpd:2.4.38-4", "httpd:2.4.39-4", "nginx:1.14-4", "nginx:1.15-4"} {
		specs = append(specs, webServer(name, shell))
	}
	return buildAll(specs...)
}

func webServer(name string, shell ociimage.Layer) ociimage.Spec {
	site := ociimage.Layer{
		documentRoot + "/index.html": ociimage.Data([]byte("<html><body><h1>It works!</h1></body></html>\n")),
		// Images of one content would have one id, and a pod's status could then give the name of either.
		"/etc/image": ociimage.Data([]byte(name + "\n")),
	}
	return ociimage.Spec{
		Name: testImages + name, Layers: []ociimage.Layer{shell, site},
		// As a container's first process, busybox's httpd would ignore SIGTERM.
		Cmd: []string{"sh", "-c", "trap 'exit 0' TERM; httpd -f -p 80 -h " + documentRoot + " & wait $!"},
	}
}

// RareTests returns the stand-ins that only one or two of upstream's conformance tests pull.
func RareTests(ctx context.Context, cache parts.Cache) ([]ociimage.Image, error) {
	images, err := pictureServers(ctx, cache)
	if err != nil {
		return nil, err
	}
	for _, c := range []component{
		{testImages + "sample-apiserver:1.29.2", parts.Super.SampleAPIServer(), "sample-apiserver", "/sample-apiserver", ""},
		{"registry.k8s.io/etcd:3.6.4-0", parts.Etcd, "etcd", "/usr/local/bin/etcd", ""},
	} {
		image, err := c.build(ctx, cache)
		if err != nil {
			return nil, err
		}
		images = append(images, image)
	}
	image, err := noNewPrivs(ctx, cache)
	return append(images, image), err
}

// pictureServers returns nautilus and kitten: agnhost's web server, with a directory of upstream's source to serve.
func pictureServers(ctx context.Context, cache parts.Cache) ([]ociimage.Image, error) {
	source, err := cache.Source(ctx, parts.Super.Agnhost(), "k8s.io/kubernetes")
	if err != nil {
		return nil, err
	}
	shell, err := busyboxLayer(ctx)
	if err != nil {
		return nil, err
	}
	tools, err := agnhostLayer(ctx, cache)
	if err != nil {
		return nil, err
	}
	var specs []ociimage.Spec
	for _, animal := range []string{"nautilus", "kitten"} {
		site := ociimage.Layer{}
		for _, name := range []string{"data.json", animal + ".jpg"} {
			content, err := os.ReadFile(filepath.Join(source, "test/images", animal, "html", name))
			if err != nil {
				return nil, err
			}
			site["/"+name] = ociimage.Data(content)
		}
		specs = append(specs, ociimage.Spec{
			Name:   testImages + animal + ":1.7",
			Layers: []ociimage.Layer{shell, tools, site}, Entrypoint: []string{"/agnhost"}, Cmd: []string{"test-webserver"},
		})
	}
	return buildAll(specs...)
}
