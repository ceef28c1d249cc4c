//go:build e2e && linux

package install_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// applyTenantAsGitOpsWould applies the Cluster last, and reads readiness as Flux does.
func (u *user) applyTenantAsGitOpsWould() {
	documents := strings.Split(u.run("kubectl nested create demo --dry-run -o yaml"), "---\n")
	cluster := slices.IndexFunc(documents, func(document string) bool { return strings.Contains(document, "\nkind: Cluster\n") })
	u.Expect(cluster).NotTo(Equal(-1))
	write := func(name string, documents []string) string {
		path := filepath.Join(u.home, name)
		u.Expect(os.WriteFile(path, []byte(strings.Join(documents, "---\n")), 0o600)).To(Succeed())
		return " --server-side --field-manager=gitops -f " + path
	}
	whole, parts := write("whole.yaml", documents), write("parts.yaml", slices.Delete(slices.Clone(documents), cluster, cluster+1))
	statuses := func(command string) (all []status.Status) {
		var list unstructured.UnstructuredList
		u.Expect(list.UnmarshalJSON([]byte(u.run(command + " -o json")))).To(Succeed())
		for _, item := range list.Items {
			result, err := status.Compute(&item)
			u.Expect(err).NotTo(HaveOccurred())
			all = append(all, result.Status)
		}
		return all
	}
	const get = "kubectl get nestedcluster/demo nestedcontrolplane/demo"
	unready := ConsistOf(status.InProgressStatus, status.InProgressStatus)
	u.Expect(statuses("kubectl apply"+parts)).To(unready, "before any controller has seen them")
	u.Consistently(statuses, "5s", "1s").WithArguments(get).Should(unready, "with no Cluster")
	u.run("kubectl apply" + whole)
	u.Eventually(statuses, "3m", "5s").WithArguments(get).Should(HaveEach(status.CurrentStatus))
	// It fails if a controller has taken or changed a field.
	u.run("kubectl diff" + whole)
}
