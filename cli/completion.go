package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
)

// completionPatience keeps a cluster that is out of reach from freezing the shell.
const completionPatience = 5 * time.Second

// addCompletions teaches the shell the names of tenants, namespaces, contexts and profiles.
func (a *app) addCompletions(root *cobra.Command) {
	// The only errors are a missing flag and a second call.
	_ = root.RegisterFlagCompletionFunc("namespace", a.completing(namesOf(corev1.SchemeGroupVersion.WithKind("NamespaceList"))))
	_ = root.RegisterFlagCompletionFunc("context", func(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		config, _ := a.flags.ToRawKubeConfigLoader().RawConfig()
		return beginning(prefix, slices.Collect(maps.Keys(config.Contexts)))
	})
	for _, cmd := range root.Commands() {
		_ = cmd.RegisterFlagCompletionFunc("profile", a.completing(namesOf(infrav1.GroupVersion.WithKind("TenantProfileList"))))
		takesTenant := cmd.Name() != "create" && strings.HasPrefix(cmd.Use, cmd.Name()+" NAME")
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			if !takesTenant || len(args) > 0 {
				return beginning(prefix, nil)
			}
			return a.completing(a.tenantNames)(cmd, args, prefix)
		}
	}
}

type nameLister func(context.Context, client.Reader) []string

func (a *app) completing(list nameLister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		*a.flags.Timeout = completionPatience.String()
		super, _, err := a.open()
		if err != nil {
			return beginning(prefix, nil)
		}
		return beginning(prefix, list(cmd.Context(), super))
	}
}

func beginning(prefix string, names []string) ([]string, cobra.ShellCompDirective) {
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
}

// A shell has no place for an error, so these offer nothing instead.

func (a *app) tenantNames(ctx context.Context, super client.Reader) (names []string) {
	namespace, _ := a.namespace()
	all, _ := listTenants(ctx, super, namespace)
	for _, t := range all {
		names = append(names, t.cluster.Name)
	}
	return names
}

func namesOf(list schema.GroupVersionKind) nameLister {
	return func(ctx context.Context, super client.Reader) (names []string) {
		all := &metav1.PartialObjectMetadataList{}
		all.SetGroupVersionKind(list)
		_ = super.List(ctx, all)
		for _, item := range all.Items {
			names = append(names, item.Name)
		}
		return names
	}
}
