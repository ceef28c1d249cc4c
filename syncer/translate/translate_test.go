package translate

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

var (
	acme  = Settings{Tenant: mapping.Tenant{Name: "acme", ID: "one"}}
	rival = Settings{Tenant: mapping.Tenant{Name: "acme", ID: "two"}}
)

func TestMergeMetadataKeepsOnlyWhatOthersAdded(t *testing.T) {
	existing := &metav1.ObjectMeta{Labels: map[string]string{"dropped": "1", "changed": "1", keys.Shard: "0"}}
	RecordKeys(existing)
	existing.Labels["theirs"] = "1"
	want := &metav1.ObjectMeta{Labels: map[string]string{"changed": "2"}}
	RecordKeys(want)
	MergeMetadata(existing, want)
	NewWithT(t).Expect(existing.Labels).To(Equal(map[string]string{"changed": "2", "theirs": "1"}))
}

func TestOriginalKnowsOnlyTheTenantsCopies(t *testing.T) {
	g := NewWithT(t)
	isCopy := func(s Settings, meta metav1.ObjectMeta) bool {
		_, _, ok := s.Original(&meta)
		return ok
	}
	meta := acme.CopyMeta(&metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "uid"})
	g.Expect(isCopy(acme, meta)).To(BeTrue())
	g.Expect(isCopy(rival, meta)).To(BeFalse())
	g.Expect(isCopy(acme, acme.OwnMeta("shop", "web"))).To(BeFalse())
	meta.Namespace = "elsewhere"
	g.Expect(isCopy(acme, meta)).To(BeFalse())
}

func TestNamespaceSelectorStaysInTheTenant(t *testing.T) {
	g, team := NewWithT(t), map[string]string{"team": "a"}
	selector, err := metav1.LabelSelectorAsSelector(acme.NamespaceSelector(&metav1.LabelSelector{MatchLabels: team}))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(selector.Matches(labels.Set(acme.NamespaceFor("shop", team).Labels))).To(BeTrue())
	g.Expect(selector.Matches(labels.Set(acme.NamespaceFor("shop", nil).Labels))).To(BeFalse())
	g.Expect(selector.Matches(labels.Set(rival.NamespaceFor("shop", team).Labels))).To(BeFalse())
}
