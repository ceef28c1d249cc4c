package sandbox

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
)

func TestSettingsOfANewSandbox(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Options{}.forNew()).To(Equal(state.Settings{Driver: DefaultDriver, Domain: "cluster.local"}))
	g.Expect(Options{Driver: "kind", Domain: "super.test"}.forNew()).To(Equal(state.Settings{Driver: "kind", Domain: "super.test"}))
	for _, domain := range []string{"Upper.Case", "a b", "a.", "a\n}"} {
		g.Expect(Options{Domain: domain}.forNew()).Error().To(MatchError(HavePrefix("--domain")), domain)
	}
	g.Expect(Sandbox{}.driver("minikube")).Error().To(MatchError(HavePrefix("--driver")))
}

func TestARunningSandboxKeepsItsSettings(t *testing.T) {
	g := NewWithT(t)
	running := state.Settings{Driver: "local", Domain: "super.test"}
	g.Expect(Options{}.agreeWith(running)).To(Succeed())
	g.Expect(Options{Driver: "local", Domain: "super.test"}.agreeWith(running)).To(Succeed())
	g.Expect(Options{Driver: "kind"}.agreeWith(running)).To(MatchError(HavePrefix("--driver")))
	g.Expect(Options{Domain: "cluster.local"}.agreeWith(running)).To(MatchError(HavePrefix("--domain")))
}
