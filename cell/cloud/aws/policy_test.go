package aws_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

func TestThePolicyAllowsExactlyWhatIsCalled(t *testing.T) {
	g := NewWithT(t)
	// EC2 checks these for a call that carries tags or an instance profile.
	needed := []string{"ec2:CreateTags", "iam:PassRole"}
	for _, check := range contract {
		a, fake := onFake(t, ec2.Options{})
		check(a)
		for action := range fake.Calls() {
			service := "ec2:"
			if action == getProducts {
				service = "pricing:"
			}
			needed = append(needed, service+action)
		}
	}

	policy, err := os.ReadFile("../../../deploy/aws/node.tf")
	g.Expect(err).NotTo(HaveOccurred())
	var allowed []string
	for _, list := range regexp.MustCompile(`\bAction\s*=\s*(\[[^\]]*\]|.*)`).FindAllStringSubmatch(string(policy), -1) {
		allowed = append(allowed, strings.FieldsFunc(list[1], func(r rune) bool { return strings.ContainsRune("[]\", \n", r) })...)
	}
	distinct := func(all []string) []string { return slices.Compact(slices.Sorted(slices.Values(all))) }
	g.Expect(distinct(allowed)).To(Equal(distinct(needed)))
	g.Expect(string(policy)).To(ContainSubstring(`"` + keys.Owner + `"`))
}
