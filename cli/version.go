package cli

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// providerLabel is what Cluster API's provider label says on our objects.
const providerLabel = "control-plane-nested"

func (a *app) versionCommand() *cobra.Command {
	var onlyClient bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the plugin's version and the provider's",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := fmt.Fprintln(a.Out, "Plugin:", cmp.Or(a.Version, unknown)); err != nil || onlyClient {
				return err
			}
			super, err := a.connect()
			if err != nil {
				return err
			}
			running, err := deployments(cmd.Context(), super, providerLabel)
			if err == nil {
				_, err = fmt.Fprintln(a.Out, "Provider:", cmp.Or(strings.Join(versions(running), ", "), none))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&onlyClient, "client", false, "Print only the plugin's, which needs no cluster.")
	return cmd
}

// versions returns the distinct tags of the Deployments' images.
func versions(all []appsv1.Deployment) []string {
	tags := sets.New[string]()
	for _, d := range all {
		image, _, _ := strings.Cut(d.Spec.Template.Spec.Containers[0].Image, "@")
		_, tag, _ := strings.Cut(path.Base(image), ":")
		tags.Insert(cmp.Or(tag, unknown))
	}
	return sets.List(tags)
}
