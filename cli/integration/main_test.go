// Package integration_test runs the commands against one real API server, which all tests share so that it starts once.
package integration_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/apiserver"
)

// The API server has the CRDs and no controllers, so the tests write the controllers' statuses.
var (
	admin *rest.Config
	super client.Client
)

func TestMain(m *testing.M) {
	SetDefaultEventuallyTimeout(time.Minute)
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	clusterAPI, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api").Output()
	if err != nil {
		return fmt.Errorf("finding Cluster API's module: %w", err)
	}
	server, err := apiserver.StartWith(apiserver.Options{CRDDirs: []string{
		filepath.Join(apiserver.RepoRoot(), "config/crd/bases"),
		filepath.Join(string(bytes.TrimSpace(clusterAPI)), "core/config/crd/bases/cluster.x-k8s.io_clusters.yaml"),
	}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	admin = server.Config
	err = errors.Join(clusterv1.AddToScheme(scheme.Scheme), infrav1.AddToScheme(scheme.Scheme), controlplanev1.AddToScheme(scheme.Scheme))
	if err != nil {
		return err
	}
	if super, err = client.New(admin, client.Options{}); err != nil {
		return err
	}
	for _, profile := range infrav1.ShippedProfiles() {
		if err := super.Create(context.Background(), &profile); err != nil {
			return err
		}
	}
	m.Run()
	return nil
}

// user runs commands with a kubeconfig whose context has a namespace of its own.
type user struct {
	*WithT
	ctx        context.Context
	namespace  string
	kubeconfig string
	// network maps the addresses that a probe may ask for to servers on loopback. Nothing else is dialled.
	network map[string]string
}

func newUser(t *testing.T) *user {
	u := &user{WithT: NewWithT(t), ctx: t.Context(), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	u.Expect(super.Create(u.ctx, namespace)).To(Succeed())
	u.namespace = namespace.Name
	u.connectTo(admin)
	return u
}

func (u *user) connectTo(server *rest.Config) {
	u.Expect(clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"super": {Server: server.Host, CertificateAuthorityData: server.CAData}},
		AuthInfos:      map[string]*api.AuthInfo{"admin": {ClientCertificateData: server.CertData, ClientKeyData: server.KeyData}},
		Contexts:       map[string]*api.Context{"the super": {Cluster: "super", AuthInfo: "admin", Namespace: u.namespace}},
		CurrentContext: "the super",
	}, u.kubeconfig)).To(Succeed())
}

func (u *user) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if loopback, ok := u.network[address]; ok {
		return new(net.Dialer).DialContext(ctx, network, loopback)
	}
	return nil, errors.New("no route")
}

// command is a command that has been started.
type command struct {
	out, errOut *gbytes.Buffer
	exit        chan int
}

func (u *user) start(args ...string) command {
	c := command{out: gbytes.NewBuffer(), errOut: gbytes.NewBuffer(), exit: make(chan int, 1)}
	options := cli.Options{IOStreams: genericiooptions.IOStreams{In: strings.NewReader(""), Out: c.out, ErrOut: c.errOut}, Dial: u.dial}
	go func() {
		c.exit <- cli.Run(u.ctx, append([]string{"--kubeconfig", u.kubeconfig, "--cache-dir", filepath.Dir(u.kubeconfig)}, args...), options)
	}()
	return c
}

// succeeds returns standard output and standard error.
func (u *user) succeeds(args ...string) (out, errOut string) {
	u.THelper()
	c := u.start(args...)
	u.Expect(<-c.exit).To(BeZero(), string(c.errOut.Contents()))
	return string(c.out.Contents()), string(c.errOut.Contents())
}

// prints returns standard output.
func (u *user) prints(args ...string) string {
	u.THelper()
	out, _ := u.succeeds(args...)
	return out
}

// fails returns standard error.
func (u *user) fails(args ...string) string {
	u.THelper()
	c := u.start(args...)
	u.Expect(<-c.exit).To(Equal(1), string(c.out.Contents()))
	u.Expect(c.out.Contents()).To(BeEmpty())
	return string(c.errOut.Contents())
}

func (u *user) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: u.namespace, Name: name}
}

// objects returns "Kind/name" for each part of a tenant in the user's namespace.
func (u *user) objects() []string {
	var found []string
	for kind, version := range map[string]string{
		"Cluster": clusterv1.GroupVersion.String(), "NestedCluster": infrav1.GroupVersion.String(), "NestedControlPlane": controlplanev1.GroupVersion.String(),
	} {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: kind + "List"}}
		u.Expect(super.List(u.ctx, list, client.InNamespace(u.namespace))).To(Succeed())
		for _, item := range list.Items {
			found = append(found, kind+"/"+item.Name)
		}
	}
	return found
}

type part interface {
	client.Object
	SetConditions([]metav1.Condition)
}

func (u *user) read(name string, into client.Object) {
	u.THelper()
	u.Eventually(func() error { return super.Get(u.ctx, client.ObjectKey{Namespace: u.namespace, Name: name}, into) }).Should(Succeed())
}

// setConditions replaces the conditions of one of the parts of the tenant "demo".
func (u *user) setConditions(p part, conditions ...metav1.Condition) {
	u.THelper()
	u.read("demo", p)
	p.SetConditions(conditions)
	u.Expect(super.Status().Update(u.ctx, p)).To(Succeed())
}

func isTrue(conditionType string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: conditionType, LastTransitionTime: metav1.Now()}
}

func isFalse(conditionType, reason, message string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: message, LastTransitionTime: metav1.Now()}
}
