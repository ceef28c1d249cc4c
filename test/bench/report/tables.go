package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// Print writes the figures, the operations' times if there are any, and each stage's origin.
func (r *Report) Print(out io.Writer) error {
	rows := slices.Concat(r.figureRows(), r.timingRows(), r.originRows())
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

// figureRows has those with a target first.
func (r *Report) figureRows() [][]string {
	rows, rest := [][]string{{"KEY", "MEASURED", "TARGET", "", "RUNS"}}, r.figures()
	for _, t := range targets {
		runs := rest[t.key]
		rows = append(rows, []string{t.key, runs.medianText(), t.String(), string(t.judge(runs)), runs.text()})
		delete(rest, t.key)
	}
	for _, key := range slices.Sorted(maps.Keys(rest)) {
		rows = append(rows, []string{key, rest[key].medianText(), "", "", rest[key].text()})
	}
	return rows
}

func (r *Report) timingRows() (rows [][]string) {
	for _, name := range slices.Sorted(maps.Keys(r.stages)) {
		// The sort is stable, so that an operation's sizes stay in the order in which they ran.
		byOperation := func(a, b *Timing) int { return strings.Compare(a.Operation, b.Operation) }
		for _, t := range slices.SortedStableFunc(slices.Values(r.stages[name].Timings), byOperation) {
			ratio := "-"
			if len(t.Plain) > 0 {
				ratio = fmt.Sprintf("%.2f", t.Nested.Median()/t.Plain.Median())
			}
			rows = append(rows, []string{t.Operation, t.Size, t.Nested.medianText(), t.Plain.medianText(), ratio})
		}
	}
	if rows == nil {
		return nil
	}
	return append([][]string{{}, {"OPERATION", "SIZE", "SECONDS", "PLAIN", "RATIO"}}, rows...)
}

func (r *Report) originRows() [][]string {
	rows := [][]string{{}, {"STAGE", "COMMIT", "MACHINE", "SETTINGS"}}
	for _, name := range slices.Sorted(maps.Keys(r.stages)) {
		s := r.stages[name]
		rows = append(rows, []string{name, s.Commit, s.Machine, s.Settings})
	}
	return rows
}

func (r Runs) medianText() string {
	if len(r) == 0 {
		return "-"
	}
	return fmt.Sprint(r.Median())
}

func (r Runs) text() string { return strings.Trim(fmt.Sprint([]float64(r)), "[]") }
