package hosts

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestQualifyChangesOnlyThePodsOwnLines(t *testing.T) {
	const head = "# Kubernetes-managed hosts file.\n127.0.0.1\tlocalhost\n"
	for _, aliases := range []string{"", "\n# Entries added by HostAliases.\n192.0.2.9\tdb-0\n"} {
		NewWithT(t).Expect(qualify(head+"192.0.2.1\tdb-0\n2001:db8::1\tdb-0\n"+aliases, "db-0", "db.test")).
			To(Equal(head + "192.0.2.1\tdb-0.db.test\tdb-0\n2001:db8::1\tdb-0.db.test\tdb-0\n" + aliases))
	}
}

func TestWriteNeedsItsArguments(t *testing.T) {
	NewWithT(t).Expect(Write(nil)).To(MatchError(HavePrefix("usage:")))
}
