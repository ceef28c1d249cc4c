package cli

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"
)

// format is the -o of a command whose result is no object of the API. Empty is a table.
type format string

func (f *format) addFlag(flags *pflag.FlagSet) { flags.VarP(f, "output", "o", "Print json or yaml.") }

func (f *format) String() string { return string(*f) }

func (*format) Type() string { return "string" }

func (f *format) Set(value string) error {
	if value != "" && value != "json" && value != "yaml" {
		return errors.New("it must be json or yaml")
	}
	*f = format(value)
	return nil
}

// show prints a result in a format, or else its rows.
func show[T any](out io.Writer, f format, result T, rows [][]string) error {
	if f == "" {
		return printRows(out, rows)
	}
	text, err := json.MarshalIndent(result, "", "    ")
	if text = append(text, '\n'); f == "yaml" && err == nil {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

func printRows(out io.Writer, rows [][]string) error {
	table := printers.GetNewTabWriter(out)
	for _, row := range rows {
		if _, err := io.WriteString(table, strings.TrimRight(strings.Join(row, "\t"), "\t")+"\n"); err != nil {
			return err
		}
	}
	return table.Flush()
}

// oneLine makes a message fit a cell of a table. A tenant may have written it, so it gets no control of the terminal.
func oneLine(message string) string {
	return strings.Join(strings.FieldsFunc(message, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

// because joins a reason and its message, of which either may be empty.
func because(reason, message string) string {
	if reason != "" && message != "" {
		reason += ": "
	}
	return oneLine(reason + message)
}
