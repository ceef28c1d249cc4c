package apiconfig

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestNextIssuers(t *testing.T) {
	for name, c := range map[string]struct {
		current  []string
		wanted   string
		accepted bool
		want     []string
	}{
		"first":              {nil, "a", false, []string{"a"}},
		"unchanged":          {[]string{"a", "b"}, "a", false, []string{"a", "b"}},
		"not accepted yet":   {[]string{"a", "b"}, "c", false, []string{"a", "c", "b"}},
		"accepted":           {[]string{"a", "c", "b"}, "c", true, []string{"c", "a", "b"}},
		"the oldest is lost": {[]string{"8", "7", "6", "5", "4", "3", "2", "1"}, "9", true, []string{"9", "8", "7", "6", "5", "4", "3", "2"}},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(nextIssuers(c.current, c.wanted, c.accepted)).To(Equal(c.want)) })
	}
}
