package serverconfig

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

func FuzzAnAuditPolicyStaysOne(f *testing.F) {
	f.Add("\ufeff---\r\napiVersion: audit.k8s.io/v1\r\nkind: Policy\r\nrules: [{level: Metadata}]\r\n---\r\n")
	f.Fuzz(func(t *testing.T, written string) {
		if file, err := AuditPolicy(&v1alpha1.Audit{Policy: written}, true); err == nil {
			NewWithT(t).Expect(parsePolicy(string(file))).To(HaveField("Rules", Not(BeEmpty())))
		}
	})
}
