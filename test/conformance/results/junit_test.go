package results

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const name = "[sig-node] Pods should run [Conformance]"

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "junit.xml")
	NewWithT(t).Expect(os.WriteFile(path, []byte(content), 0o644)).To(Succeed())
	return path
}

func junit(t *testing.T, testName, status, body string) string {
	t.Helper()
	return write(t, `<testsuites><testsuite><testcase name="`+testName+`" status="`+status+`">`+body+`</testcase></testsuite></testsuites>`)
}

func TestReadGivesEachResult(t *testing.T) {
	for _, c := range []struct {
		title, status, body string
		want                Result
	}{
		{"passed", "passed", "", Result{Outcome: Passed}},
		{"filtered out", "skipped", `<skipped message="skipped"/>`, Result{Outcome: NotRun}},
		{"skipped itself", "skipped", `<skipped message="skipped - needs 2 nodes"/>`, Result{Outcome: Skipped, Reason: "needs 2 nodes"}},
		{"failed", "failed", "<failure>[FAILED] no pod&#xA;In [It] at: pods.go</failure>", Result{Outcome: Failed, Reason: "no pod"}},
		{"interrupted", "interrupted", "<error>[INTERRUPTED] by user</error>", Result{Outcome: Failed, Reason: "[INTERRUPTED] by user"}},
		{
			"a long line", "failed", "<failure>" + strings.Repeat("é", 300) + "</failure>",
			Result{Outcome: Failed, Reason: strings.Repeat("é", 240) + "..."},
		},
		{
			"refused in an event", "failed",
			`<failure>late</failure><system-err>a&#xA;Refused: violates PodSecurity "baseline" of profile "p": hostPort&#xA;b</system-err>`,
			Result{Outcome: Failed, Reason: "late", Refusal: `violates PodSecurity "baseline" of profile "p": hostPort`},
		},
		{
			"refused in a folded condition and in an event", "failed",
			`<failure>late&#xA;message: 'violates PodSecurity "baseline" of profile "p": host&#xA;  namespaces'</failure>` +
				`<system-err>Refused: violates PodSecurity "baseline" of profile "p": host namespaces</system-err>`,
			Result{Outcome: Failed, Reason: "late", Refusal: `violates PodSecurity "baseline" of profile "p": host namespaces`},
		},
		{
			"refused in the failure", "failed", `<failure>denied: spec.externalIPs: profile "p" does not allow them</failure>`,
			Result{
				Outcome: Failed, Reason: `denied: spec.externalIPs: profile "p" does not allow them`,
				Refusal: `spec.externalIPs: profile "p" does not allow them`,
			},
		},
		{
			"refused by the tenant's own admission", "failed",
			`<failure>late</failure><system-err>violates PodSecurity "restricted:latest": hostPort; connection refused</system-err>`,
			Result{Outcome: Failed, Reason: "late"},
		},
	} {
		t.Run(c.title, func(t *testing.T) {
			NewWithT(t).Expect(Read(junit(t, "[It] "+name, c.status, c.body))).To(Equal(Run{name: c.want}))
		})
	}
}

func TestReadMergesPhasesInAnyOrder(t *testing.T) {
	g := NewWithT(t)
	left, passed, failed := junit(t, "[It] "+name, "skipped", ""), junit(t, "[It] "+name, "passed", ""), junit(t, "[It] "+name, "failed", "")
	g.Expect(Read(left, passed)).To(Equal(Run{name: {Outcome: Passed}}))
	g.Expect(Read(passed, left)).To(Equal(Run{name: {Outcome: Passed}}))
	g.Expect(Read(failed, passed)).To(Equal(Run{name: {Outcome: Failed}}))
}

func TestReadLeavesOutAllButConformanceTests(t *testing.T) {
	NewWithT(t).Expect(Read(
		junit(t, "[SynchronizedBeforeSuite]", "passed", ""),
		junit(t, "[It] [sig-node] Pods should run [NodeConformance]", "passed", ""),
		filepath.Join(t.TempDir(), "absent.xml"),
	)).To(BeEmpty())
}

func TestReadRefusesOtherFiles(t *testing.T) {
	for _, content := range []string{"", "<testsuites><testsuite>", "<html></html>"} {
		path := write(t, content)
		NewWithT(t).Expect(Read(path)).Error().To(MatchError(ContainSubstring(path)))
	}
}
