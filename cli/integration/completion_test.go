package integration_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheShellCompletesNames(t *testing.T) {
	u := newUser(t)
	u.succeeds("create", "demo")
	for args, want := range map[string]string{
		"why d": "demo\n", "why demo d": "", "create d": "", "create a --profile tr": "trusted\n",
		"list -n " + u.namespace: u.namespace + "\n", "list --context the": "the super\n",
	} {
		u.Expect(u.prints(strings.Fields("__complete "+args)...)).To(Equal(want+":4\n"), args)
	}
}
