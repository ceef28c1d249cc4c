// Package show holds the commands that only read and print: list, describe, top, why, whose, doctor and version. The
// packages under cli/inspect find what they print.
package show

import (
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
)

// Commands returns all but the version command.
func Commands(f *cmdutil.Factory) []*cobra.Command {
	return []*cobra.Command{listCommand(f), describeCommand(f), topCommand(f), whyCommand(f), whoseCommand(f), doctorCommand(f)}
}

// listNamespace returns the namespace in which to list, which is "" for all.
func listNamespace(f *cmdutil.Factory, allNamespaces bool) (string, error) {
	if allNamespaces {
		return metav1.NamespaceAll, nil
	}
	return f.Namespace()
}

// noteEmpty is printed in place of a table without rows.
func noteEmpty(f *cmdutil.Factory, what, namespace string) {
	if namespace == metav1.NamespaceAll {
		f.Notef("No %s found.", what)
		return
	}
	f.Notef("No %s found in namespace %q.", what, namespace)
}
