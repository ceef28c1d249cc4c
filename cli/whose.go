package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// origin is where an object of the super cluster comes from.
type origin struct {
	// Tenant is NAMESPACE/NAME, and empty if the tenant is gone.
	Tenant   string `json:"tenant,omitempty"`
	TenantID string `json:"tenantID,omitempty"`
	// These name the tenant's own object. There is no Name for what the tenant does not see.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

func (a *app) whoseCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:   "whose (TYPE NAME | TYPE/NAME)",
		Short: "Name the tenant of an object of the super cluster, and what it is called there",
		Example: `  kubectl nested whose pod web-0 -n team-a-shop-5hdr2lwvq7xkbm3c

  # A volume leads to its claim, and a cell to its pod
  kubectl nested whose pv/pvc-8c1f0a6e`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				args = strings.Split(args[0], "/")
			}
			if len(args) != 2 || args[0] == "" || args[1] == "" {
				return usageError(cmd, errors.New("a TYPE and a NAME are required"))
			}
			return a.whose(cmd.Context(), args[0], args[1], f)
		},
	}
	f.addFlag(cmd.Flags())
	return cmd
}

func (a *app) whose(ctx context.Context, resource, name string, f format) error {
	key, err := a.key(name)
	if err != nil {
		return err
	}
	super, err := a.connect()
	if err != nil {
		return err
	}
	// This one knows short names.
	mapper, err := a.flags.ToRESTMapper()
	if err != nil {
		return err
	}
	kind, err := mapper.KindFor(schema.ParseGroupResource(resource).WithVersion(""))
	if err != nil {
		return fmt.Errorf("the super cluster has no resource type %q: %w", resource, err)
	}
	o, err := originOf(ctx, super, kind, key)
	if err != nil {
		return err
	}
	if o.Tenant == "" && o.TenantID == "" {
		return fmt.Errorf("%s %q belongs to no tenant", kind.Kind, name)
	}
	return show(a.Out, f, o, [][]string{
		{"TENANT", "KIND", "NAMESPACE", "NAME", "ID"},
		{cmp.Or(o.Tenant, "<deleted>"), o.Kind, cmp.Or(oneLine(o.Namespace), none), cmp.Or(oneLine(o.Name), none), cmp.Or(o.TenantID, none)},
	})
}

// originOf goes from a volume to its claim, and from a cell to its pod. If that is gone, it still finds the tenant.
func originOf(ctx context.Context, super client.Reader, kind schema.GroupVersionKind, key client.ObjectKey) (origin, error) {
	var id string
	switch kind.GroupKind() {
	case schema.GroupKind{Kind: "PersistentVolume"}:
		volume := &corev1.PersistentVolume{}
		if err := super.Get(ctx, key, volume); err != nil {
			return origin{}, err
		}
		if id = volume.Labels[keys.RetainedFor]; volume.Spec.ClaimRef == nil {
			return named(ctx, super, origin{TenantID: id, Kind: kind.Kind})
		}
		kind, key = corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), client.ObjectKey{Namespace: volume.Spec.ClaimRef.Namespace, Name: volume.Spec.ClaimRef.Name}
	case infrav1.GroupVersion.WithKind("Cell").GroupKind():
		cell := &infrav1.Cell{}
		if err := super.Get(ctx, key, cell); err != nil {
			return origin{}, err
		}
		if cell.Spec.Warm != nil {
			return named(ctx, super, origin{Kind: kind.Kind})
		}
		id, kind, key = cell.Spec.TenantID, corev1.SchemeGroupVersion.WithKind("Pod"), client.ObjectKey{Namespace: cell.Spec.Pod.Namespace, Name: cell.Spec.Pod.Name}
	}
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(kind)
	if err := super.Get(ctx, key, obj); client.IgnoreNotFound(err) != nil || err != nil && id == "" {
		return origin{}, err
	} else if err != nil {
		return named(ctx, super, origin{TenantID: id, Kind: kind.Kind})
	}
	return originOfObject(ctx, super, kind.Kind, obj)
}

// originOfObject trusts the namespace, as labels get copied from one object to another.
func originOfObject(ctx context.Context, super client.Reader, kind string, obj metav1.Object) (origin, error) {
	o, home := origin{Kind: kind}, obj
	if obj.GetNamespace() != "" {
		namespace := &corev1.Namespace{}
		if err := super.Get(ctx, client.ObjectKey{Name: obj.GetNamespace()}, namespace); err != nil {
			return o, err
		}
		home = namespace
	}
	o.TenantID, o.Namespace = home.GetLabels()[keys.Tenant], home.GetAnnotations()[keys.Namespace]
	if cluster := obj.GetLabels()[clusterv1.ClusterNameLabel]; o.TenantID == "" && cluster != "" {
		t, err := readTenant(ctx, super, client.ObjectKey{Namespace: obj.GetNamespace(), Name: cluster})
		if err == nil && t.exists() {
			o.Tenant, o.TenantID = t.key().String(), t.share.Spec.TenantID
		}
		return o, err
	}
	name, isCopy := cmp.Or(obj.GetAnnotations()[keys.Name], obj.GetName()), obj.GetAnnotations()[keys.UID] != ""
	if obj.GetNamespace() == "" {
		o.Name, o.Namespace = o.Namespace, ""
	} else if isCopy {
		o.Name = name
	}
	return named(ctx, super, o)
}

// named adds the tenant that has the origin's id.
func named(ctx context.Context, super client.Reader, o origin) (origin, error) {
	if o.TenantID == "" {
		return o, nil
	}
	var shares infrav1.NestedClusterList
	err := super.List(ctx, &shares)
	shares.Items = slices.DeleteFunc(shares.Items, func(share infrav1.NestedCluster) bool { return share.Spec.TenantID != o.TenantID })
	if share := shares.Foremost(); share != nil {
		o.Tenant = share.Namespace + "/" + cmp.Or(owningCluster(share), share.Name)
	}
	return o, err
}
