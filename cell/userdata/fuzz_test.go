package userdata

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func FuzzWhatIsRenderedIsParsed(f *testing.F) {
	f.Add("c-1", "END\n'$(x)", "#cloud-config\n--nested-cell--\n")
	f.Fuzz(func(t *testing.T, cell, ca, extra string) {
		_, _ = Parse([]byte(extra))
		agent := Agent{Cloud: "aws", Cell: strings.ToValidUTF8(cell, ""), NodeAddress: "node:1", NodeCA: strings.ToValidUTF8(ca, "")}
		if data, err := Render(agent, someImage, extra); err == nil {
			NewWithT(t).Expect(Parse(data)).To(Equal(agent))
		}
	})
}
