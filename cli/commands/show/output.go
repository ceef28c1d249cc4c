package show

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"
)

// What a table shows for a missing value.
const (
	none    = "<none>"
	unknown = "<unknown>"
)

// format is the -o flag of a command whose result is not an API object. The empty format is a table.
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

// printAs prints the result as JSON or YAML, or the rows as a table.
func printAs[T any](out io.Writer, f format, result T, rows [][]string) error {
	if f == "" {
		return printTable(out, rows)
	}
	text, err := json.MarshalIndent(result, "", "    ")
	if err != nil {
		return err
	}
	text = append(text, '\n')
	if f == "yaml" {
		if text, err = yaml.JSONToYAML(text); err != nil {
			return err
		}
	}
	_, err = out.Write(text)
	return err
}

func printTable(out io.Writer, rows [][]string) error {
	table := printers.GetNewTabWriter(out)
	for _, row := range rows {
		if _, err := io.WriteString(table, strings.TrimRight(strings.Join(row, "\t"), "\t")+"\n"); err != nil {
			return err
		}
	}
	return table.Flush()
}
