package userns

import (
	"os/user"
	"testing"

	. "github.com/onsi/gomega"
)

func TestParseDelegated(t *testing.T) {
	own := Range{Inside: 0, Outside: 1000, Count: 1}
	for name, test := range map[string]struct {
		file   string
		want   []Range
		enough bool
	}{
		"by name":         {"other:100000:65536\nme:200000:65536\n", []Range{own, {1, 200000, 65536}}, true},
		"by number":       {"1000:200000:65535", []Range{own, {1, 200000, 65535}}, true},
		"in two pieces":   {"me:200000:60000\nme:300000:6000\n", []Range{own, {1, 200000, 60000}, {60001, 300000, 6000}}, true},
		"listed twice":    {"me:200000:65536\n1000:200000:65536\n", []Range{own, {1, 200000, 65536}}, true},
		"too few":         {"me:200000:65534\n", []Range{own, {1, 200000, 65534}}, false},
		"the host's root": {"me:0:999\n", []Range{own}, false},
		"malformed":       {"# comment\nme:x:65536\nme:200000\n", []Range{own}, false},
		"empty":           {"", []Range{own}, false},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			ranges, enough := parseDelegated(test.file, &user.User{Username: "me", Uid: "1000"}, 1000)
			g.Expect(ranges).To(Equal(test.want))
			g.Expect(enough).To(Equal(test.enough))
		})
	}
}
