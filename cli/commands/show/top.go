package show

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/usage"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
)

// sortKeys has the value by which each --sort-by orders tenants, largest first. Ties stay in the order of their names.
var sortKeys = map[string]func(*usage.Tenant) int64{
	"name":   func(*usage.Tenant) int64 { return 0 },
	"pods":   func(t *usage.Tenant) int64 { return int64(t.Pods) },
	"cpu":    func(t *usage.Tenant) int64 { return cmp.Or(t.Used, &t.Requested).MilliCPU },
	"memory": func(t *usage.Tenant) int64 { return cmp.Or(t.Used, &t.Requested).Memory },
	"spent":  func(t *usage.Tenant) int64 { return int64(t.Spent.Price) },
	"cost":   func(t *usage.Tenant) int64 { return int64(t.HourlyCost.Price) },
}

type topOptions struct {
	allNamespaces, noHeaders bool
	sortBy                   string
	format                   format
}

func topCommand(f *cmdutil.Factory) *cobra.Command {
	var o topOptions
	cmd := &cobra.Command{
		Use:     "top",
		Short:   "Show each tenant's pods, CPU, memory and the cost of its cells",
		Example: "  kubectl nested top -A --sort-by cost",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if sortKeys[o.sortBy] == nil {
				return cmdutil.UsageError(cmd, fmt.Errorf("--sort-by must be name, pods, cpu, memory, cost or spent, not %q", o.sortBy))
			}
			return o.run(cmd.Context(), f)
		},
	}
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Show the tenants of every namespace.")
	cmd.Flags().BoolVar(&o.noHeaders, "no-headers", false, "Leave out the table's header.")
	cmd.Flags().StringVar(&o.sortBy, "sort-by", "name", "One of name, pods, cpu, memory, cost and spent.")
	o.format.addFlag(cmd.Flags())
	return cmd
}

func (o topOptions) run(ctx context.Context, f *cmdutil.Factory) error {
	namespace, err := listNamespace(f, o.allNamespaces)
	if err != nil {
		return err
	}
	super, err := f.SuperClient()
	if err != nil {
		return err
	}
	tenants, err := tenant.List(ctx, super, namespace)
	if err != nil {
		return err
	}
	if len(tenants) == 0 && o.format == "" {
		noteEmpty(f, "tenants", namespace)
		return nil
	}
	report, err := usage.Measure(ctx, super, tenants)
	if report.MetricsErr != nil {
		f.Notef("Warning: what the pods use is not known: %v", report.MetricsErr)
	}
	if err != nil {
		return err
	}
	sortKey := sortKeys[o.sortBy]
	slices.SortStableFunc(report.Tenants, func(a, b *usage.Tenant) int { return cmp.Compare(sortKey(b), sortKey(a)) })
	return printAs(f.Out, o.format, report.Tenants, o.rows(report.Tenants))
}

func (o topOptions) rows(tenants []*usage.Tenant) (rows [][]string) {
	add := func(row ...string) {
		if !o.allNamespaces {
			row = row[1:]
		}
		rows = append(rows, row)
	}
	if !o.noHeaders {
		add("NAMESPACE", "NAME", "PODS", "CPU", "MEMORY", "CPU-REQUESTS", "MEMORY-REQUESTS", "CELLS", "$/H", "$SPENT")
	}
	for _, t := range tenants {
		usedCPU, usedMemory := formatResources(t.Used)
		requestedCPU, requestedMemory := formatResources(&t.Requested)
		add(t.Namespace, t.Name, strconv.Itoa(t.Pods), usedCPU, usedMemory, requestedCPU, requestedMemory,
			strconv.Itoa(t.Cells), string(t.HourlyCost.Dollars()), fmt.Sprintf("%.2f", float64(t.Spent.Price)/float64(cellcost.Dollar)))
	}
	return rows
}

func formatResources(r *usage.Resources) (cpu, memory string) {
	if r == nil {
		return unknown, unknown
	}
	return fmt.Sprint(r.MilliCPU, "m"), fmt.Sprint(r.Memory>>20, "Mi")
}
