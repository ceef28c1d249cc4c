package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
)

var sortKeys = map[string]func(*consumption) int64{
	"name":   func(*consumption) int64 { return 0 },
	"pods":   func(c *consumption) int64 { return int64(c.Pods) },
	"cpu":    func(c *consumption) int64 { return cmp.Or(c.Used, &c.Requested).MilliCPU },
	"memory": func(c *consumption) int64 { return cmp.Or(c.Used, &c.Requested).Memory },
	"spent":  func(c *consumption) int64 { return int64(c.spent) },
	"cost":   func(c *consumption) int64 { return int64(c.price) },
}

type topOptions struct {
	allNamespaces, noHeaders bool
	sortBy                   string
	format                   format
}

func (a *app) topCommand() *cobra.Command {
	var o topOptions
	cmd := &cobra.Command{
		Use:     "top",
		Short:   "Show each tenant's pods, CPU, memory and the cost of its cells",
		Example: "  kubectl nested top -A --sort-by cost",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if sortKeys[o.sortBy] == nil {
				return usageError(cmd, fmt.Errorf("--sort-by must be name, pods, cpu, memory, cost or spent, not %q", o.sortBy))
			}
			return a.top(cmd.Context(), o)
		},
	}
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Show the tenants of every namespace.")
	cmd.Flags().BoolVar(&o.noHeaders, "no-headers", false, "Leave out the table's header.")
	cmd.Flags().StringVar(&o.sortBy, "sort-by", "name", "One of name, pods, cpu, memory, cost and spent.")
	o.format.addFlag(cmd.Flags())
	return cmd
}

func (a *app) top(ctx context.Context, o topOptions) error {
	namespace, where, err := a.scope(o.allNamespaces)
	if err != nil {
		return err
	}
	super, err := a.connect()
	if err != nil {
		return err
	}
	tenants, err := listTenants(ctx, super, namespace)
	if err != nil {
		return err
	}
	if len(tenants) == 0 && o.format == "" {
		a.notef("No tenants found%s.", where)
		return nil
	}
	all, err := a.consumptions(ctx, super, tenants)
	if err != nil {
		return err
	}
	slices.SortStableFunc(all, func(x, y *consumption) int { return cmp.Compare(sortKeys[o.sortBy](y), sortKeys[o.sortBy](x)) })
	return show(a.Out, o.format, all, o.rows(all))
}

func (o topOptions) rows(all []*consumption) (rows [][]string) {
	add := func(row ...string) {
		if !o.allNamespaces {
			row = row[1:]
		}
		rows = append(rows, row)
	}
	if !o.noHeaders {
		add("NAMESPACE", "NAME", "PODS", "CPU", "MEMORY", "CPU-REQUESTS", "MEMORY-REQUESTS", "CELLS", "$/H", "$SPENT")
	}
	for _, c := range all {
		add(slices.Concat([]string{c.Namespace, c.Name, strconv.Itoa(c.Pods)}, c.Used.cells(), c.Requested.cells(),
			[]string{strconv.Itoa(c.Cells), string(c.HourlyCost), fmt.Sprintf("%.2f", float64(c.spent)/float64(cellcost.Dollar))})...)
	}
	return rows
}
