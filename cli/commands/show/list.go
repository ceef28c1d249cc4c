package show

import (
	"cmp"
	"context"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/deleted"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/message"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
)

type listOptions struct {
	allNamespaces, noHeaders, deleted bool
	printFlags                        *genericclioptions.PrintFlags
}

func listCommand(f *cmdutil.Factory) *cobra.Command {
	o := listOptions{printFlags: genericclioptions.NewPrintFlags("")}
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List tenants",
		Example: "  kubectl nested list -A -o wide",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), f) },
	}
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List the tenants of every namespace.")
	cmd.Flags().BoolVar(&o.deleted, "deleted", false, "List the deleted tenants whose data is kept.")
	cmd.Flags().BoolVar(&o.noHeaders, "no-headers", false, "Leave out the table's header.")
	o.printFlags.AddFlags(cmd)
	cmd.Flag("output").Usage += " These print the tenants' Clusters, or the records of deleted ones; wide adds columns to the table."
	return cmd
}

// listing is one result of list, both as a table and as API objects.
type listing struct {
	table   metav1.Table
	objects []client.Object
}

func (o listOptions) run(ctx context.Context, f *cmdutil.Factory) error {
	namespace, err := listNamespace(f, o.allNamespaces)
	if err != nil {
		return err
	}
	printer, err := o.printer()
	if err != nil {
		return err
	}
	super, err := f.SuperClient()
	if err != nil {
		return err
	}
	what, list := "tenants", listTenants
	if o.deleted {
		what, list = "deleted tenants", listDeleted
	}
	found, err := list(ctx, super, namespace)
	switch {
	case err != nil:
		return err
	case !o.asTable():
		return printList(f.Out, printer, found.objects)
	case len(found.objects) == 0:
		noteEmpty(f, what, namespace)
		return nil
	}
	return printer.PrintObj(&found.table, f.Out)
}

func (o listOptions) asTable() bool {
	outputFormat := *o.printFlags.OutputFormat
	return outputFormat == "wide" || (outputFormat == "" && *o.printFlags.TemplatePrinterFlags.TemplateArgument == "")
}

func (o listOptions) printer() (printers.ResourcePrinter, error) {
	if !o.asTable() {
		return o.printFlags.ToPrinter()
	}
	return printers.NewTablePrinter(printers.PrintOptions{Wide: *o.printFlags.OutputFormat == "wide", WithNamespace: o.allNamespaces, NoHeaders: o.noHeaders}), nil
}

// printList prints a v1 List, as kubectl get does.
func printList(out io.Writer, printer printers.ResourcePrinter, objects []client.Object) error {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion("v1")
	list.SetKind("List")
	for _, obj := range objects {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if err != nil {
			return err
		}
		list.Items = append(list.Items, unstructured.Unstructured{Object: content})
	}
	return printer.PrintObj(list, out)
}

func listTenants(ctx context.Context, super client.Reader, namespace string) (listing, error) {
	tenants, err := tenant.List(ctx, super, namespace)
	if err != nil {
		return listing{}, err
	}
	var l listing
	l.table.ColumnDefinitions = []metav1.TableColumnDefinition{
		{Name: "Name", Format: "name"}, {Name: "Status"}, {Name: "Profile"}, {Name: "Version"}, {Name: "Pods"}, {Name: "Age"},
		{Name: "Endpoint", Priority: 1}, {Name: "ID", Priority: 1}, {Name: "Message", Priority: 1},
	}
	for _, t := range tenants {
		status, explanation := t.Status()
		since := t.Cluster.CreationTimestamp
		switch {
		case t.Claim.Bound():
			since = t.Claim.CreationTimestamp
		case t.ControlPlane.Unclaimed() && t.Ready():
			status = "Unclaimed"
		case t.ControlPlane.Unclaimed():
			status = "Unclaimed," + status
		}
		pods, endpoint := none, none
		if synced := t.NestedCluster.Status.Usage; synced != nil {
			pods = strconv.Itoa(int(synced.Pods))
		}
		if e := t.Cluster.Spec.ControlPlaneEndpoint; e.IsValid() {
			endpoint = e.String()
		}
		t.Cluster.SetGroupVersionKind(tenant.ClusterKind)
		l.objects = append(l.objects, &t.Cluster)
		l.table.Rows = append(l.table.Rows, metav1.TableRow{
			Object: runtime.RawExtension{Object: &t.Cluster},
			Cells: []any{
				t.Name(), status, cmp.Or(t.NestedCluster.Spec.Profile, none), cmp.Or(t.ControlPlane.Spec.Version, none), pods,
				duration.HumanDuration(time.Since(since.Time)),
				endpoint, cmp.Or(t.NestedCluster.Spec.TenantID, none), explanation,
			},
		})
	}
	return l, nil
}

func listDeleted(ctx context.Context, super client.Reader, namespace string) (listing, error) {
	tenants, err := deleted.List(ctx, super, namespace)
	if err != nil {
		return listing{}, err
	}
	var l listing
	l.table.ColumnDefinitions = []metav1.TableColumnDefinition{
		{Name: "Name", Format: "name"}, {Name: "Status"}, {Name: "Deleted"}, {Name: "Expires"}, {Name: "ID"}, {Name: "Message", Priority: 1},
	}
	for _, t := range tenants {
		status, age, expires := "Kept", none, "never"
		if t.Purging() {
			status = "Purging"
		}
		if !t.Spec.DeletedAt.IsZero() {
			age = duration.HumanDuration(time.Since(t.Spec.DeletedAt.Time)) + " ago"
		}
		if !t.Spec.ExpiresAt.IsZero() {
			expires = t.Spec.ExpiresAt.UTC().Format(time.RFC3339)
		}
		l.objects = append(l.objects, t.Object)
		l.table.Rows = append(l.table.Rows, metav1.TableRow{
			// The printer takes the namespace column from this object, and a DeletedTenantRecord is cluster-scoped.
			Object: runtime.RawExtension{Object: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: t.Spec.Namespace}}},
			Cells:  []any{t.Name(), status, age, expires, t.ID(), message.OneLine(t.Status.Message)},
		})
	}
	return l, nil
}
