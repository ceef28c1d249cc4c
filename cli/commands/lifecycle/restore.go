package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/await"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

type restoreOptions struct {
	createOptions
	from, file      string
	inPlace, asCopy bool
}

func restoreCommand(f *cmdutil.Factory) *cobra.Command {
	o := restoreOptions{createOptions: newCreateOptions()}
	cmd := &cobra.Command{
		Use:   "restore NAME (--from BACKUP | -f FILE)",
		Short: "Bring a deleted tenant back, roll an existing one back, or make a copy",
		Example: `  # A deleted tenant, with its keys, its settings and its retained volumes
  kubectl nested restore team-a --from monday --wait

  # An existing tenant, which loses what it has stored since
  kubectl nested restore team-a --from monday --in-place --wait

  # A second tenant with the same objects, and keys of its own
  kubectl nested restore rehearsal --from monday --copy --wait

  # In another super cluster
  kubectl get nestedbackup monday -o yaml > monday.yaml
  kubectl nested --context other restore team-a -f monday.yaml`,
		Args: cmdutil.OneTenantName,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), f, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.from, "from", "", "The NestedBackup.")
	flags.StringVarP(&o.file, "filename", "f", "", "A file with a NestedBackup of another namespace or super cluster.")
	flags.BoolVar(&o.inPlace, "in-place", false, "Replace the data of a tenant that exists.")
	flags.BoolVar(&o.asCopy, "copy", false, "Take another tenant's data, without its keys and volumes.")
	flags.StringVar(&o.profile, "profile", "", "A new tenant's TenantProfile. The default is the backup's.")
	flags.StringVar(&o.version, "version", "", "A new tenant's Kubernetes release. The default is the backup's.")
	o.wait.AddFlags(flags, "Return when the tenant runs on the backup's data.")
	o.printFlags.AddFlags(cmd)
	f.DryRun.AddFlag(flags)
	cmd.MarkFlagsOneRequired("from", "filename")
	for _, pair := range [][]string{{"from", "filename"}, {"in-place", "profile"}, {"in-place", "version"}, {"in-place", "dry-run"}, {"in-place", "output"}} {
		cmd.MarkFlagsMutuallyExclusive(pair...)
	}
	return cmd
}

func (o restoreOptions) run(ctx context.Context, f *cmdutil.Factory, name string) error {
	if err := o.wait.Validate(); err != nil {
		return err
	}
	super, key, err := f.Resolve(name)
	if err != nil {
		return err
	}
	backup, err := o.readBackup(ctx, super, key.Namespace)
	if err != nil {
		return err
	}
	if backup.Status.Phase != controlplanev1.BackupCompleted {
		return fmt.Errorf("the NestedBackup %q is not completed", backup.Name)
	}
	request := &controlplanev1.Restore{BackupName: o.from, Copy: o.asCopy, RequestedAt: metav1.Now()}
	if o.file != "" {
		request.Archive = backup.Status.Archive
	}
	t, err := tenant.Read(ctx, super, key)
	if err != nil {
		return err
	}
	switch {
	case o.inPlace:
		err = restoreInPlace(ctx, f, name, request)
	case t.Exists():
		return fmt.Errorf("%w: give --in-place to replace its data, or another name and --copy", tenant.AlreadyExists(key))
	case !o.asCopy && name != backup.Spec.ClusterName && name != backup.Labels[keys.Claim]:
		return fmt.Errorf("the backup is of the tenant %q: give that name to bring it back, or --copy", cmp.Or(backup.Labels[keys.Claim], backup.Spec.ClusterName))
	default:
		err = o.restoreAsNew(ctx, f, key, backup, request)
	}
	if err != nil || !f.ShouldWait(o.wait) {
		return err
	}
	waiter := f.Waiter(o.wait)
	if err := waiter.ControlPlane(ctx, super, key, "the restore", restoreProgress); err != nil {
		return err
	}
	return waiter.TenantReady(ctx, super, key)
}

func (o restoreOptions) readBackup(ctx context.Context, super client.Reader, namespace string) (*controlplanev1.NestedBackup, error) {
	if o.file != "" {
		return readBackupFile(o.file)
	}
	backup := &controlplanev1.NestedBackup{}
	return backup, super.Get(ctx, client.ObjectKey{Namespace: namespace, Name: o.from}, backup)
}

func restoreInPlace(ctx context.Context, f *cmdutil.Factory, name string, request *controlplanev1.Restore) error {
	_, _, err := f.PatchControlPlane(ctx, name, func(cp *controlplanev1.NestedControlPlane) error {
		cp.Spec.Restore = request
		return nil
	})
	if err != nil {
		return err
	}
	return f.PrintResult("tenant %q is being restored", name)
}

// restoreAsNew creates a tenant that starts from the backup. It does not wait.
func (o restoreOptions) restoreAsNew(ctx context.Context, f *cmdutil.Factory, key client.ObjectKey, backup *controlplanev1.NestedBackup, request *controlplanev1.Restore) error {
	creation := o.createOptions
	creation.wait.Enabled = false
	creation.profile = cmp.Or(o.profile, backup.Status.Profile, infrav1.DefaultProfile)
	creation.version = cmp.Or(o.version, backup.Status.Version)
	if !o.asCopy {
		creation.tenantID = backup.Status.TenantID
	}
	want := creation.newTenant(key)
	if !o.asCopy && key.Name != backup.Spec.ClusterName {
		// The tenant came from a pool. Its objects get their old name, and a claim gives them the one that was asked for.
		want = creation.newTenant(client.ObjectKey{Namespace: key.Namespace, Name: backup.Spec.ClusterName})
		for _, part := range want.Parts() {
			part.SetLabels(map[string]string{keys.Pool: backup.Labels[keys.Pool]})
		}
		want.ControlPlane.Labels[keys.Claim] = key.Name
	}
	if backup.Status.ControlPlane == nil {
		f.Notef("Warning: the backup %q is from a release that recorded no settings, so the tenant gets the defaults", backup.Name)
	} else {
		spec, err := recordedSpec(backup, o.asCopy)
		if err != nil {
			return err
		}
		want.ControlPlane.Spec = spec
		want.ControlPlane.Spec.Version = creation.version
		want.Cluster.Spec.ClusterNetwork.ServiceDomain = backup.Status.ServiceDomain
	}
	want.ControlPlane.Spec.Restore = request
	return creation.create(ctx, f, want)
}

// recordedSpec returns the control plane's spec that a backup has recorded, made fit for a new tenant.
func recordedSpec(backup *controlplanev1.NestedBackup, asCopy bool) (controlplanev1.NestedControlPlaneSpec, error) {
	var spec controlplanev1.NestedControlPlaneSpec
	if err := json.Unmarshal(backup.Status.ControlPlane.Raw, &spec); err != nil {
		return spec, fmt.Errorf("status.controlPlane of the NestedBackup %q: %w", backup.Name, err)
	}
	// A restore needs a volume.
	spec.Etcd.Storage.Ephemeral = false
	if asCopy {
		// The addresses, the issuer, the lifetime and the backup schedule stay with the tenant that was backed up.
		spec.ControlPlaneEndpoint, spec.Expose, spec.ServiceAccountIssuer = clusterv1.APIEndpoint{}, controlplanev1.Expose{}, ""
		spec.Lifetime, spec.Backup = controlplanev1.Lifetime{}, nil
	}
	return spec, nil
}

func restoreProgress(cp *controlplanev1.NestedControlPlane) (await.Progress, error) {
	status := cp.Status.Restore
	switch status.Phase {
	case controlplanev1.Restored:
		return await.Progress{}, nil
	case controlplanev1.Refused:
		return await.Progress{}, fmt.Errorf("%w, and nothing was touched: %s", await.ErrFailed, status.Message)
	}
	return await.InPhase(string(status.Phase), cmp.Or(status.Message, tenant.ControlPlaneFailure(cp))), nil
}
