package operate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/await"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

type backupOptions struct {
	name, claim string
	wait        cmdutil.WaitFlags
}

func backupCommand(f *cmdutil.Factory) *cobra.Command {
	var o backupOptions
	cmd := &cobra.Command{
		Use:   "backup NAME",
		Short: "Back up a tenant's objects and keys, but not its volumes",
		Example: `  # To the control plane's spec.backup.storage
  kubectl nested backup team-a --wait

  # To a claim in the Cluster's namespace
  kubectl nested backup team-a --claim backups --name before-upgrade`,
		Args: cmdutil.OneTenantName,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), f, args[0]) },
	}
	cmd.Flags().StringVar(&o.name, "name", "", "The NestedBackup's name. The default is the tenant's and the time.")
	cmd.Flags().StringVar(&o.claim, "claim", "", "A PersistentVolumeClaim to write to, in place of spec.backup.storage.")
	o.wait.AddFlags(cmd.Flags(), "Return when the archive is stored.")
	f.DryRun.AddFlag(cmd.Flags())
	return cmd
}

func (o backupOptions) run(ctx context.Context, f *cmdutil.Factory, name string) error {
	if err := o.wait.Validate(); err != nil {
		return err
	}
	super, t, err := f.ControlPlane(ctx, name)
	if err != nil {
		return err
	}
	backup, err := o.newBackup(t)
	if err != nil {
		return err
	}
	if err := super.Create(ctx, backup); err != nil {
		return err
	}
	if err := f.PrintResult("%s", cmp.Or(backup.Name, backup.GenerateName)); err != nil || !f.ShouldWait(o.wait) {
		return err
	}
	return f.Waiter(o.wait).Until(ctx, "the backup "+backup.Name, func(ctx context.Context) (await.Progress, error) {
		return backupProgress(ctx, super, client.ObjectKeyFromObject(backup))
	})
}

func (o backupOptions) newBackup(t *tenant.Tenant) (*controlplanev1.NestedBackup, error) {
	name := t.Name()
	backup := &controlplanev1.NestedBackup{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.Cluster.Namespace, Name: o.name, Labels: t.ControlPlane.ClaimLabels()},
		Spec:       controlplanev1.NestedBackupSpec{ClusterName: t.Cluster.Name},
	}
	if o.name == "" {
		backup.GenerateName = name + time.Now().UTC().Format("-20060102-1504-")
	}
	if filter, ok := t.ControlPlane.Labels[clusterv1.WatchLabel]; ok {
		backup.Labels[clusterv1.WatchLabel] = filter
	}
	if o.claim != "" {
		backup.Spec.Storage = &controlplanev1.BackupStorage{Volume: &controlplanev1.VolumeStorage{ClaimName: o.claim}}
		return backup, nil
	}
	if t.ControlPlane.Spec.Backup == nil {
		return nil, fmt.Errorf("tenant %q has no place for backups: give --claim, or set spec.backup.storage of its NestedControlPlane", name)
	}
	if err := t.ControlPlane.Spec.Backup.Storage.CheckWritable(); err != nil {
		return nil, fmt.Errorf("spec.backup.storage of tenant %q: %w", name, err)
	}
	return backup, nil
}

func backupProgress(ctx context.Context, super client.Reader, key client.ObjectKey) (await.Progress, error) {
	backup := &controlplanev1.NestedBackup{}
	err := super.Get(ctx, key, backup)
	if apierrors.IsNotFound(err) {
		return await.Progress{}, await.ErrGone
	}
	if err != nil {
		return await.Progress{}, err
	}
	detail := conditions.GetMessage(backup, controlplanev1.ReadyCondition)
	switch backup.Status.Phase {
	case controlplanev1.BackupCompleted:
		return await.Progress{}, nil
	case controlplanev1.BackupFailed:
		return await.Progress{}, fmt.Errorf("%w: %s", await.ErrFailed, detail)
	}
	return await.InPhase(string(backup.Status.Phase), detail), nil
}
