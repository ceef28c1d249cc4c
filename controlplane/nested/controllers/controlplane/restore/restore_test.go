package restore

import (
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/archive"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
)

func TestWhichBackupsAreAdmissible(t *testing.T) {
	for name, c := range map[string]struct {
		manifest    archive.Manifest
		id          string
		asCopy      bool
		wantRefusal string
	}{
		"its own":                   {archive.Manifest{TenantID: "a", Version: "v1.35.9"}, "a", false, ""},
		"from before an upgrade":    {archive.Manifest{TenantID: "a", Version: "v1.34.0"}, "a", false, ""},
		"from before two":           {archive.Manifest{TenantID: "a", Version: "v1.33.0"}, "a", false, "written by Kubernetes v1.33.0"},
		"from a newer version":      {archive.Manifest{TenantID: "a", Version: "v1.36.0"}, "a", true, "written by Kubernetes v1.36.0"},
		"a namesake's":              {archive.Manifest{TenantID: "b", Namespace: "team", Cluster: "demo", Version: "v1.35.0"}, "a", false, "another tenant"},
		"another's as a copy":       {archive.Manifest{TenantID: "b", Version: "v1.35.0"}, "a", true, ""},
		"its own, with no syncer":   {archive.Manifest{Namespace: "team", Cluster: "demo", Version: "v1.35.0"}, "", false, ""},
		"another's, with no syncer": {archive.Manifest{Namespace: "team", Cluster: "other", Version: "v1.35.0"}, "", false, "another tenant"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &scope.Scope{Tenant: workload.Tenant{Namespace: "team", Cluster: "demo"}, ControlPlane: &v1alpha1.NestedControlPlane{}}
			s.ControlPlane.Spec.Version, s.ControlPlane.Spec.Restore = "v1.35.1", (&v1alpha1.Restore{Copy: c.asCopy})
			if c.id != "" {
				s.NestedCluster = &infrav1.NestedCluster{Spec: infrav1.NestedClusterSpec{TenantID: c.id}}
			}
			want := Succeed()
			if c.wantRefusal != "" {
				want = MatchError(ContainSubstring(c.wantRefusal))
			}
			NewWithT(t).Expect(admissible(s, c.manifest)).To(want)
		})
	}
}
