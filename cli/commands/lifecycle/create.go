package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// firstStatusTimeout is how long create waits, without --wait, for the syncer's first report on the new tenant.
const firstStatusTimeout = 2 * time.Second

// settings are the choices from which a new tenant's objects are built.
type settings struct {
	profile, version, issuer, tenantID string
	scheduler                          bool
	ttl                                time.Duration
}

func (s settings) ttlSeconds() int32 { return int32(s.ttl / time.Second) }

// newTenant builds the objects of a tenant.
func (s settings) newTenant(key client.ObjectKey) *tenant.Tenant {
	t := &tenant.Tenant{}
	for _, part := range t.Parts() {
		part.SetNamespace(key.Namespace)
		part.SetName(key.Name)
	}
	t.Cluster.Spec.InfrastructureRef = tenant.Ref(tenant.NestedClusterKind, key.Name)
	t.Cluster.Spec.ControlPlaneRef = tenant.Ref(tenant.ControlPlaneKind, key.Name)
	t.NestedCluster.Spec.Profile, t.NestedCluster.Spec.TenantID = s.profile, s.tenantID
	t.ControlPlane.Spec.Version, t.ControlPlane.Spec.ServiceAccountIssuer = s.version, s.issuer
	t.ControlPlane.Spec.Lifetime.TTLSeconds = s.ttlSeconds()
	if s.scheduler {
		t.ControlPlane.Spec.Scheduler = &controlplanev1.ComponentSettings{}
	}
	return t
}

type createOptions struct {
	settings
	pool       string
	wait       cmdutil.WaitFlags
	printFlags *genericclioptions.PrintFlags
}

func newCreateOptions() createOptions {
	return createOptions{printFlags: genericclioptions.NewPrintFlags("created").WithTypeSetter(cmdutil.Scheme)}
}

func createCommand(f *cmdutil.Factory) *cobra.Command {
	o := newCreateOptions()
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a tenant: a Cluster, a NestedCluster and a NestedControlPlane, all called NAME, or a claim on a pool",
		Example: `  # Create a tenant, and return when its pods can run
  kubectl nested create team-a --wait

  # Take one that a TenantPool keeps ready, for an hour
  kubectl nested create pr-123 --pool ci --ttl 1h --wait

  # Print the manifests instead
  kubectl nested create team-a --profile trusted --dry-run -o yaml`,
		Args: cmdutil.OneTenantName,
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := f.Key(args[0])
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("pool") {
				return o.create(cmd.Context(), f, o.newTenant(key))
			}
			if err := checkPoolFlags(cmd.Flags()); err != nil {
				return cmdutil.UsageError(cmd, err)
			}
			return o.claim(cmd.Context(), f, key)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.profile, "profile", infrav1.DefaultProfile, "The TenantProfile that says what the tenant may do.")
	flags.StringVar(&o.version, "version", names.DefaultVersion, "The tenant's Kubernetes release.")
	flags.StringVar(&o.issuer, "issuer", "", "The https URL that issues the tenant's ServiceAccount tokens, for a cloud or Vault to trust.")
	flags.BoolVar(&o.scheduler, "scheduler", false, "Give the tenant a scheduler of its own.")
	flags.StringVar(&o.tenantID, "tenant-id", "", "The id of a deleted tenant of this name and namespace, whose kept data this one is to get.")
	flags.StringVar(&o.pool, "pool", "", "Take a ready tenant from this TenantPool, whose template has its settings.")
	flags.DurationVar(&o.ttl, "ttl", 0, "Delete the tenant after this long, and keep nothing of it.")
	o.wait.AddFlags(flags, "Return when the tenant's pods can run and its DNS answers.")
	o.printFlags.AddFlags(cmd)
	f.DryRun.AddFlag(flags)
	return cmd
}

func (o createOptions) printer(f *cmdutil.Factory) (printers.ResourcePrinter, error) {
	if err := o.printFlags.Complete("%s" + f.DryRun.Suffix()); err != nil {
		return nil, err
	}
	return o.printFlags.ToPrinter()
}

// create validates the options, creates those of the tenant's objects that are missing, and prints them all.
func (o createOptions) create(ctx context.Context, f *cmdutil.Factory, want *tenant.Tenant) error {
	printer, err := o.printer(f)
	if err != nil {
		return err
	}
	if err := errors.Join(o.validate(), o.wait.Validate()); err != nil {
		return err
	}
	claim := formerClaim(want.ControlPlane.Labels, &want.NestedCluster, want.Key())
	if f.DryRun == cmdutil.DryRunClient {
		return printParts(f.Out, printer, want, claim)
	}
	super, err := f.SuperClient()
	if err != nil {
		return err
	}
	missing, err := preflight(ctx, f, super, want)
	if err != nil {
		return err
	}
	if f.DryRun == cmdutil.DryRunServer {
		return printParts(f.Out, printer, want, claim)
	}
	if claim != nil {
		if err := createClaim(ctx, super, claim); err != nil {
			return err
		}
	}
	for _, part := range missing {
		if err := super.Create(ctx, part.DeepCopyObject().(client.Object)); err != nil {
			return fmt.Errorf("creating %s: %w; the same command will go on from here", part, err)
		}
	}
	if err := printParts(f.Out, printer, want, claim); err != nil {
		return err
	}
	if claim != nil {
		if _, err := awaitBinding(ctx, f, o.wait, claim); err != nil {
			return err
		}
	}
	switch {
	case !o.wait.Enabled:
		warnIfNotIsolated(ctx, f, super, want.Key())
		return nil
	case o.tenantID != "":
		return f.Waiter(o.wait).TenantReadyWithID(ctx, super, want.Key())
	}
	return f.Waiter(o.wait).TenantReady(ctx, super, want.Key())
}

// printParts prints a tenant's objects in the order in which they are created. The claim may be nil.
func printParts(out io.Writer, printer printers.ResourcePrinter, t *tenant.Tenant, claim *controlplanev1.TenantClaim) error {
	if claim != nil {
		if err := printer.PrintObj(claim, out); err != nil {
			return err
		}
	}
	for _, part := range t.Parts() {
		if err := printer.PrintObj(part.Object, out); err != nil {
			return err
		}
	}
	return nil
}

// warnIfNotIsolated warns if the new tenant will start no pod because its network cannot be isolated.
func warnIfNotIsolated(ctx context.Context, f *cmdutil.Factory, super client.Reader, key client.ObjectKey) {
	var nestedCluster infrav1.NestedCluster
	// The tenant has been created, so an error here must not fail the command.
	_ = wait.PollUntilContextTimeout(ctx, firstStatusTimeout/20, firstStatusTimeout, true, func(ctx context.Context) (bool, error) {
		err := super.Get(ctx, key, &nestedCluster)
		return meta.FindStatusCondition(nestedCluster.Status.Conditions, infrav1.ReadyCondition) != nil, err
	})
	if why := tenant.IsolationFailure(&nestedCluster); why != "" {
		f.Notef("Warning: %s", why)
	}
}
