// Package results reads the JUnit files of upstream's e2e.test, and compares a tenant's with the super cluster's.
package results

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Outcome is what became of a test.
type Outcome int

// The outcomes. Of two for one test, the later in this list counts.
const (
	// NotRun is a test that was left out by a filter, or not reached.
	NotRun Outcome = iota
	// Skipped is a test that began and found that it does not apply.
	Skipped
	Passed
	Failed
)

func (o Outcome) String() string {
	return [...]string{"not run", "skipped", "passed", "failed"}[o]
}

// Result is that of one test.
type Result struct {
	Outcome Outcome
	// Reason is the first line of the failure, or why the test skipped itself.
	Reason string
	// Refusal is a profile's refusal that shows in a failed test's output.
	Refusal string
}

// Run holds the results of conformance tests by their full name.
type Run map[string]Result

// Names returns the tests of one outcome, sorted.
func (r Run) Names(outcome Outcome) []string {
	var names []string
	for name, result := range r {
		if result.Outcome == outcome {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

type testCase struct {
	Name    string `xml:"name,attr"`
	Status  string `xml:"status,attr"`
	Skipped struct {
		Message string `xml:"message,attr"`
	} `xml:"skipped"`
	Failure string `xml:"failure"`
	Error   string `xml:"error"`
	Output  string `xml:"system-err"`
}

// Read merges those of the JUnit files that exist. It leaves out all that is no conformance test.
func Read(paths ...string) (Run, error) {
	run := Run{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		var file struct {
			XMLName xml.Name   `xml:"testsuites"`
			Cases   []testCase `xml:"testsuite>testcase"`
		}
		if err := xml.Unmarshal(content, &file); err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		for _, c := range file.Cases {
			name, isTest := strings.CutPrefix(c.Name, "[It] ")
			if !isTest || !strings.Contains(name, "[Conformance]") {
				continue
			}
			if result := c.result(); result.Outcome >= run[name].Outcome {
				run[name] = result
			}
		}
	}
	return run, nil
}

// refusal matches the two wordings of internal/policy, quoted or not.
var refusal = regexp.MustCompile(`(violates PodSecurity \S+ of profile|(\S+: )?profile \\?"[^"]+" does not allow) .*`)

// findRefusal prefers an event's wording, as a pod's condition is printed in YAML that folds it over several lines.
func findRefusal(output string) string {
	for line := range strings.Lines(output) {
		if _, message, isEvent := strings.Cut(line, "Refused: "); isEvent && refusal.MatchString(message) {
			return refusal.FindString(message)
		}
	}
	return refusal.FindString(output)
}

func (c testCase) result() Result {
	switch c.Status {
	case "passed":
		return Result{Outcome: Passed}
	case "skipped", "pending":
		if reason, ok := strings.CutPrefix(c.Skipped.Message, "skipped - "); ok {
			return Result{Outcome: Skipped, Reason: firstLine(reason)}
		}
		return Result{Outcome: NotRun}
	default: // It failed, panicked, timed out or was interrupted.
		failure := c.Failure + c.Error
		return Result{
			Outcome: Failed,
			Reason:  firstLine(strings.TrimPrefix(failure, "[FAILED] ")),
			Refusal: firstLine(findRefusal(failure + "\n" + c.Output)),
		}
	}
}

// firstLine is cut short, as some failures print a whole object on one line.
func firstLine(text string) string {
	const limit = 240
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if runes := []rune(line); len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return line
}
