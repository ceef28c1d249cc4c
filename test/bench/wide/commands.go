package wide

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/kubectl"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

// Commands times each command of the plugin that only reads, beside the nearest command of kubectl's own. The tenants
// are objects in an API server, with no controllers.
func (t Timer) Commands(ctx context.Context, r *rig.Rig) error {
	path := []string{filepath.Dir(r.Programs["kubectl"]), filepath.Dir(r.Programs["kubectl-nested"]), os.Getenv("PATH")}
	if err := os.Setenv("PATH", strings.Join(path, string(os.PathListSeparator))); err != nil {
		return err
	}
	cli := kubectl.CLI{Kubeconfig: r.Super.Kubeconfig(), Namespace: metav1.NamespaceDefault}
	stored, err := newStoredTenants(ctx, r)
	if err != nil {
		return err
	}
	var failures error
	for _, tenants := range sizes(t.Tenants) {
		if err := stored.grow(ctx, tenants); err != nil {
			return errors.Join(failures, err)
		}
		// kubectl's cache of discovery is full for all.
		if err := cli.Run(ctx, "get", "pods"); err != nil {
			return errors.Join(failures, err)
		}
		for _, c := range commands(storedName(0), storedPodNamespace(0), filepath.Join(r.Scratch, "issuer")) {
			nested := func() (time.Duration, error) { return c.time(ctx, cli) }
			plain := func() (time.Duration, error) { return cli.Time(ctx, c.plain...) }
			failures = errors.Join(failures, t.compare("nested "+c.name, fmt.Sprint(tenants, " tenants"), nested, plain))
		}
	}
	return failures
}

type command struct {
	name string
	// args follow the name.
	args, plain []string
	// prints is in the output of a command that has done its work.
	prints string
}

func commands(tenant, podNamespace, dir string) []command {
	getCluster, getClusters := []string{"get", "cluster", tenant}, []string{"get", "clusters"}
	inNamespace, getSecret := "--namespace="+podNamespace, []string{"get", "secret", tenant + "-kubeconfig", "--output=yaml"}
	return []command{
		{"list", nil, getClusters, tenant},
		{"list -A -o yaml", nil, []string{"get", "clusters", "-A", "--output=yaml"}, tenant},
		{"list --deleted", nil, []string{"get", "deletedtenants"}, ""},
		{"describe", []string{tenant}, []string{"describe", "cluster", tenant}, "Quota"},
		{"top", nil, []string{"get", "pods", "-A"}, tenant},
		{"why", []string{tenant, storedPod}, []string{"describe", "pod", storedPod}, "Synced"},
		{"whose", []string{"pod", storedPod, inNamespace}, []string{"get", "pod", storedPod, inNamespace}, tenant},
		{"doctor", nil, getClusters, "Reachability"},
		{"version", nil, []string{"version"}, ""},
		{"kubeconfig", []string{tenant}, getSecret, "current-context"},
		{"issuer", []string{tenant, "--output-dir=" + dir}, getCluster, "jwks"},
	}
}

func (c command) time(ctx context.Context, cli kubectl.CLI) (time.Duration, error) {
	var out strings.Builder
	cli.Out = &out
	took, err := cli.Time(ctx, append(strings.Fields("nested "+c.name), c.args...)...)
	if !strings.Contains(out.String(), c.prints) {
		return 0, errors.Join(err, fmt.Errorf("the output lacks %q", c.prints))
	}
	// It rightly fails a cluster in which no controller runs.
	if c.name == "doctor" {
		return took, nil
	}
	return took, err
}
