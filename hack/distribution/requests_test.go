package distribution

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"
)

// A node that is short of memory first evicts the pods that use more than they request.
func TestTheProvidersPodsRequestWhatTheyUse(t *testing.T) {
	for program, least := range map[string]struct{ milliCPU, mebibytes int64 }{
		"manager": {50, 128}, "syncer": {100, 256}, "vn-agent": {50, 128}, "cell-node": {25, 96}, "waker": {10, 64},
	} {
		t.Run(program, func(t *testing.T) {
			g, deployment := NewWithT(t), &appsv1.Deployment{}
			text, err := os.ReadFile(filepath.Join("../../config", program, "deployment.yaml"))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(yaml.Unmarshal(text, deployment)).To(Succeed())
			requests := deployment.Spec.Template.Spec.Containers[0].Resources.Requests
			g.Expect(requests.Memory().Value()).To(BeNumerically(">=", least.mebibytes<<20))
			g.Expect(requests.Cpu().MilliValue()).To(BeNumerically(">=", least.milliCPU))
		})
	}
}
