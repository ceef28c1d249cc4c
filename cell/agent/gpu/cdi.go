// Package gpu advertises the VM's NVIDIA GPUs to the kubelet. The image's toolkit describes them in a CDI spec, which
// containerd applies.
package gpu

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/facade"
)

// kind is that of NVIDIA's CDI specs, which is also the resource's name.
const kind = string(facade.GPU)

// SpecDirs are where containerd looks for CDI specs.
var SpecDirs = []string{"/etc/cdi", "/var/run/cdi"}

// Find returns the names of at least the wanted number of GPUs. If the specs in the directories have too few, it runs
// the toolkit to write a spec into the last directory.
func Find(ctx context.Context, dirs []string, wanted int) ([]string, error) {
	if names := read(dirs); len(names) >= wanted {
		return names, nil
	}
	generate := exec.CommandContext(ctx, "nvidia-ctk", "cdi", "generate", "--output="+filepath.Join(dirs[len(dirs)-1], "nvidia.yaml"))
	if out, err := generate.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("the image has no CDI spec of %d GPUs, and nvidia-ctk wrote none: %w: %s", wanted, err, out)
	}
	names := read(dirs)
	if len(names) < wanted {
		return nil, fmt.Errorf("the pod needs %d GPUs, and the image's toolkit found %d", wanted, len(names))
	}
	return names, nil
}

// read returns the GPUs in the directories' specs. Like containerd, it skips files that are not specs.
func read(dirs []string) []string {
	var names []string
	for _, dir := range dirs {
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			if ext := filepath.Ext(file.Name()); ext != ".json" && ext != ".yaml" {
				continue
			}
			var spec struct {
				Kind    string
				Devices []struct{ Name string }
			}
			content, err := os.ReadFile(filepath.Join(dir, file.Name()))
			if err != nil || yaml.Unmarshal(content, &spec) != nil || spec.Kind != kind {
				continue
			}
			for _, device := range spec.Devices {
				// The toolkit also lists each GPU under its UUID, and all of them as "all".
				if _, err := strconv.Atoi(device.Name); err == nil {
					names = append(names, device.Name)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
