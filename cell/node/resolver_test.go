package node

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestClusterDNS(t *testing.T) {
	g := NewWithT(t)
	resolvers, domain := ClusterDNS("search nested-system.svc.super.test svc.super.test super.test example.com\nnameserver 192.0.2.53\noptions ndots:5\n")
	g.Expect(resolvers).To(Equal([]string{"192.0.2.53"}))
	g.Expect(domain).To(Equal("super.test"))
}
