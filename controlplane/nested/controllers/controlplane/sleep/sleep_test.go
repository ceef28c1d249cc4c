package sleep

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
)

func TestNoTwoControlPlanesHaveOnePort(t *testing.T) {
	g, ports := NewWithT(t), &Ports{}
	assign := func(name string, recorded int32) int32 {
		port, err := ports.assign(client.ObjectKey{Name: name}, recorded, func() ([]v1alpha1.NestedControlPlane, error) {
			return []v1alpha1.NestedControlPlane{{ObjectMeta: metav1.ObjectMeta{Name: "old"}, Status: v1alpha1.NestedControlPlaneStatus{WakerPort: firstPort}}}, nil
		})
		g.Expect(err).NotTo(HaveOccurred())
		return port
	}
	g.Expect(assign("restored", firstPort)).To(BeNumerically(">", firstPort))
	g.Expect(assign("old", firstPort)).To(BeEquivalentTo(firstPort))

	for port := int32(firstPort); port < firstPort+portCount; port++ {
		if _, taken := ports.holders[port]; !taken {
			ports.holders[port] = client.ObjectKey{Name: "another"}
		}
	}
	g.Expect(assign("new", 0)).To(BeZero())
	ports.Release(client.ObjectKey{Name: "old"})
	g.Expect(assign("new", 0)).To(BeEquivalentTo(firstPort))
}

func TestAWakerThatHasRestartedKeepsATenantAwake(t *testing.T) {
	for name, c := range map[string]struct{ watched, serverAge, want time.Duration }{
		"it saw the server start":    {time.Hour, time.Hour, time.Minute},
		"a shell may be open":        {time.Hour, 2 * time.Hour, 0},
		"no stream would count, now": {waker.MaxStream, 24 * time.Hour, time.Minute},
	} {
		NewWithT(t).Expect(knownIdle(waker.State{Idle: time.Minute, Watched: c.watched}, c.serverAge)).To(Equal(c.want), name)
	}
}
