//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// cluster is an admin's access to the super cluster or to a tenant.
type cluster struct {
	client.Client
	// api has what Client lacks, such as logs and proxies.
	api        *kubernetes.Clientset
	config     *rest.Config
	kubeconfig string
}

func connect(kubeconfig string) (*cluster, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst = 100, 200
	c := &cluster{config: config, kubeconfig: kubeconfig}
	if c.Client, err = client.New(config, client.Options{}); err != nil {
		return nil, err
	}
	c.api, err = kubernetes.NewForConfig(config)
	return c, err
}

// command runs a program against the cluster and returns its standard output. An error has its standard error.
func (c *cluster) command(ctx context.Context, stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*waitTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+c.kubeconfig), strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return string(stdout), fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(stdout), nil
}

func (c *cluster) kubectl(ctx context.Context, args ...string) (string, error) {
	return c.command(ctx, "", "kubectl", args...)
}

// show logs what kubectl prints, or why it does not.
func (c *cluster) show(t testing.TB, args ...string) {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	out, err := c.kubectl(ctx, args...)
	if err != nil {
		out += err.Error()
	}
	t.Logf("$ kubectl %s\n%s", strings.Join(args, " "), out)
}

// superNamespace makes a namespace in the super cluster that goes, with the tenants in it, when the test ends.
func superNamespace(t *testing.T) string {
	t.Helper()
	g := NewWithT(t)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "e2e-"}}
	g.Expect(super.Create(t.Context(), namespace)).To(Succeed())
	t.Cleanup(func() {
		if t.Failed() {
			showTenants(t, namespace.Name)
		}
		// Nothing of its tenants is to be kept.
		g.Expect(super.kubectl(context.Background(), "annotate", "nestedclusters,deletedtenants", "--all", "-n", namespace.Name, keys.Purge+"=true", "--overwrite")).
			Error().NotTo(HaveOccurred())
		g.Expect(super.Delete(context.Background(), namespace)).To(Succeed())
	})
	return namespace.Name
}

// showTenants logs the state of the tenants in a super namespace, and the end of the provider's logs.
func showTenants(t testing.TB, namespace string) {
	super.show(t, "nested", "list", "-n", namespace, "-o", "wide")
	super.show(t, "get", "pods,events", "-n", namespace, "-o", "wide")
	super.show(t, "logs", "-n", providerNamespace, "-l", "app.kubernetes.io/name", "--prefix", "--tail=30")
}

// read returns a function for Eventually that reads the object anew.
func read[T client.Object](ctx context.Context, from client.Reader, obj T) func() (T, error) {
	return func() (T, error) { return obj, from.Get(ctx, client.ObjectKeyFromObject(obj), obj) }
}

// haveCondition matches an object with a condition of that type and status, which also satisfies the rest.
func haveCondition(conditionType, status string, rest ...OmegaMatcher) OmegaMatcher {
	is := []OmegaMatcher{HaveField("Type", BeEquivalentTo(conditionType)), HaveField("Status", BeEquivalentTo(status))}
	return HaveField("Status.Conditions", ContainElement(And(append(is, rest...)...)))
}
