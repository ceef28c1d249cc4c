package userns

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestAnOrdinaryProcessIsNotConfined(t *testing.T) {
	NewWithT(t).Expect(Confined()).To(MatchError(ContainSubstring("unprivileged namespaces")))
}
