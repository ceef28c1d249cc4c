package ssa

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

func TestCovers(t *testing.T) {
	for name, c := range map[string]struct {
		have, want string
		covered    bool
	}{
		"a default":          {"{a: 1, b: 2}", "{a: 1}", true},
		"an edited value":    {"{a: {b: 2}}", "{a: {b: 1}}", false},
		"a removed value":    {"{}", "{a: false}", false},
		"another type":       {"{a: {b: 1}}", "{a: 1}", false},
		"another's item":     {"{l: [{name: x}, {name: a, v: 1}]}", "{l: [{name: a}]}", true},
		"a removed item":     {"{l: [{name: x}]}", "{l: [{name: a}]}", false},
		"an added argument":  {"{args: [a, b]}", "{args: [a]}", false},
		"a narrowed Service": {"{selector: {a: b, c: d}}", "{selector: {a: b}}", false},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var have, want map[string]any
			g.Expect(yaml.Unmarshal([]byte(c.have), &have)).To(Succeed())
			g.Expect(yaml.Unmarshal([]byte(c.want), &want)).To(Succeed())
			g.Expect(covers(have, want)).To(Equal(c.covered))
		})
	}
}
