package cmdutil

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
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/inspect/tenant"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

// completionTimeout keeps an unreachable cluster from freezing the shell.
const completionTimeout = 5 * time.Second

// AddCompletions completes the names of tenants, namespaces, contexts, profiles and pools for the root's commands.
func AddCompletions(f *Factory, root *cobra.Command) {
	// Registering fails only if the command lacks the flag, or on a second call.
	_ = root.RegisterFlagCompletionFunc("namespace", CompleteNames(f, corev1.SchemeGroupVersion.WithKind("NamespaceList")))
	_ = root.RegisterFlagCompletionFunc("context", func(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		config, _ := f.ConfigFlags.ToRawKubeConfigLoader().RawConfig()
		return withPrefix(prefix, slices.Collect(maps.Keys(config.Contexts)))
	})
	for _, cmd := range root.Commands() {
		_ = cmd.RegisterFlagCompletionFunc("profile", CompleteNames(f, infrav1.GroupVersion.WithKind("TenantProfileList")))
		_ = cmd.RegisterFlagCompletionFunc("pool", CompleteNames(f, controlplanev1.GroupVersion.WithKind("TenantPoolList")))
		takesTenant := cmd.Name() != "create" && strings.HasPrefix(cmd.Use, cmd.Name()+" NAME")
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			if !takesTenant || len(args) > 0 {
				return withPrefix(prefix, nil)
			}
			return completeTenants(f)(cmd, args, prefix)
		}
	}
}

// CompleteNames completes the names in a list of the given kind. For a namespaced kind, they are those of the current namespace.
func CompleteNames(f *Factory, listKind schema.GroupVersionKind) cobra.CompletionFunc {
	return completeFromCluster(f, func(ctx context.Context, super client.Reader) (found []string) {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(listKind)
		namespace, _ := f.Namespace()
		_ = super.List(ctx, list, client.InNamespace(namespace))
		for _, item := range list.Items {
			found = append(found, item.Name)
		}
		return found
	})
}

func completeTenants(f *Factory) cobra.CompletionFunc {
	return completeFromCluster(f, func(ctx context.Context, super client.Reader) (found []string) {
		namespace, _ := f.Namespace()
		tenants, _ := tenant.List(ctx, super, namespace)
		for _, t := range tenants {
			if !t.ControlPlane.Unclaimed() {
				found = append(found, t.Name())
			}
		}
		return found
	})
}

// completeFromCluster offers what list returns. A shell cannot show an error, so any error means that nothing is offered.
func completeFromCluster(f *Factory, list func(context.Context, client.Reader) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		*f.ConfigFlags.Timeout = completionTimeout.String()
		super, _, err := f.UncheckedClient()
		if err != nil {
			return withPrefix(prefix, nil)
		}
		return withPrefix(prefix, list(cmd.Context(), super))
	}
}

func withPrefix(prefix string, candidates []string) ([]string, cobra.ShellCompDirective) {
	slices.Sort(candidates)
	return slices.DeleteFunc(candidates, func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
}
