package custom

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
)

func FuzzPaths(f *testing.F) {
	f.Add(`{"spec": {"rules": [{"ref": "a"}, null, {"ref": ["b"]}]}}`, "spec.rules[*].ref")
	f.Fuzz(func(t *testing.T, content, path string) {
		var obj object
		if json.Unmarshal([]byte(content), &obj) != nil || obj == nil {
			return
		}
		if rewrite(obj, path, func(string, any) (any, error) { return "seen", nil }) != nil {
			return
		}
		g := NewWithT(t)
		g.Expect(rewrite(obj, path, func(_ string, value any) (any, error) {
			g.Expect(value).To(Equal("seen"))
			return value, nil
		})).To(Succeed())
	})
}
