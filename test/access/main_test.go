// Package access tests the admission policies and roles of config/access, as users with few rights.
package access

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/installed"
)

const (
	core           = "cluster.x-k8s.io"
	controlPlane   = "controlplane.cluster.x-k8s.io"
	infrastructure = "infrastructure.cluster.x-k8s.io"

	ownerRole    = "nested-system-tenant-owner"
	operatorRole = "nested-system-tenant-operator"
	waitTimeout  = 2 * time.Minute
)

var provider *installed.Provider

func TestMain(m *testing.M) {
	SetDefaultEventuallyTimeout(waitTimeout)
	SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if provider, err = installed.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, provider.Stop()) }()
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api").Output()
	if err != nil {
		return err
	}
	classes := filepath.Join(strings.TrimSpace(string(module)), "core/config/crd/bases/cluster.x-k8s.io_clusterclasses.yaml")
	if _, err := envtest.InstallCRDs(provider.Config, envtest.CRDInstallOptions{Paths: []string{classes}, ErrorIfPathMissing: true, MaxTime: waitTimeout}); err != nil {
		return err
	}
	if err := awaitPolicies(context.Background()); err != nil {
		return err
	}
	m.Run()
	return nil
}

// awaitPolicies waits for the server to load the policies, which it does in the order of their creation.
func awaitPolicies(ctx context.Context) error {
	for _, text := range []string{
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: last}, spec: {validations: [{expression: "false"}],
		  matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps], resourceNames: [last]}]}}}`,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: last}, spec: {policyName: last, validationActions: [Deny]}}`,
	} {
		if err := provider.Admin.Create(ctx, parse(text)); err != nil {
			return err
		}
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, waitTimeout, true, func(ctx context.Context) (bool, error) {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "last"}}
		return apierrors.IsInvalid(provider.Admin.Create(ctx, probe, client.DryRunAll)), nil
	})
}

// parse reads a test's own YAML.
func parse(text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", " ")), &obj.Object); err != nil {
		panic(fmt.Errorf("%s: %w", text, err))
	}
	return obj
}

// object returns one of the kind, with the given fields. It is called demo unless they name it.
func object(kind, fields string) *unstructured.Unstructured {
	obj, version := parse("{"+fields+"}"), schema.GroupVersion{Group: controlPlane, Version: "v1alpha1"}
	switch {
	case kind == "Pod" || kind == "Namespace":
		version = corev1.SchemeGroupVersion
	case strings.HasPrefix(kind, "Cluster"):
		version = schema.GroupVersion{Group: core, Version: "v1beta2"}
	case strings.HasPrefix(kind, "NestedCluster") || kind == "DeletedTenant":
		version.Group = infrastructure
	}
	obj.SetGroupVersionKind(version.WithKind(kind))
	if obj.GetName() == "" {
		obj.SetName("demo")
	}
	return obj
}

// right is permission to do one thing. With no name it covers all objects.
type right struct{ verb, group, resource, name string }

var createPods = right{"create", "", "pods", ""}

// user acts in a namespace of their own.
type user struct {
	Gomega
	ctx             context.Context
	name, namespace string
	api             client.Client
}

func newUser(t *testing.T, clusterRoles ...string) *user {
	g, namespace := NewWithT(t), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "team-"}}
	g.Expect(provider.Admin.Create(t.Context(), namespace)).To(Succeed())
	u := (&user{Gomega: g, ctx: t.Context(), namespace: namespace.Name}).as("user-of-" + namespace.Name)
	for _, role := range clusterRoles {
		u.bind(u.namespace, role)
	}
	return u
}

// as returns another user of the same namespace.
func (u *user) as(name string) *user {
	config := rest.CopyConfig(provider.Config)
	config.Impersonate.UserName = name
	api, err := client.New(config, client.Options{Mapper: provider.Admin.RESTMapper(), FieldValidation: "Strict"})
	u.Expect(err).NotTo(HaveOccurred())
	return &user{Gomega: u.Gomega, ctx: u.ctx, name: name, namespace: u.namespace, api: api}
}

func (u *user) admin() *user {
	return &user{Gomega: u.Gomega, ctx: u.ctx, namespace: u.namespace, api: provider.Admin}
}

// bind gives the user a ClusterRole in a namespace, or with "" in all, and waits until the authorizer knows.
func (u *user) bind(namespace, clusterRole string) {
	role := &rbacv1.ClusterRole{}
	u.Expect(provider.Admin.Get(u.ctx, client.ObjectKey{Name: clusterRole}, role)).To(Succeed())
	meta, subjects := metav1.ObjectMeta{Namespace: namespace, GenerateName: "test-"}, []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: u.name}}
	ref := rbacv1.RoleRef{Kind: "ClusterRole", Name: clusterRole}
	var binding client.Object = &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: ref}
	if namespace == "" {
		binding = &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: ref}
	}
	u.Expect(provider.Admin.Create(u.ctx, binding)).To(Succeed())
	rule := role.Rules[len(role.Rules)-1]
	asked := authorizationv1.ResourceAttributes{Namespace: namespace, Verb: rule.Verbs[len(rule.Verbs)-1], Group: rule.APIGroups[0], Name: strings.Join(rule.ResourceNames, "")}
	asked.Resource, asked.Subresource, _ = strings.Cut(rule.Resources[0], "/")
	u.Eventually(func() (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: u.name, ResourceAttributes: &asked}}
		err := provider.Admin.Create(u.ctx, review)
		return review.Status.Allowed, err
	}).Should(BeTrue())
}

func (u *user) grant(rights ...right) *user { return u.grantIn(u.namespace, rights...) }

func (u *user) grantIn(namespace string, rights ...right) *user {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	for _, r := range rights {
		role.Rules = append(role.Rules, rbacv1.PolicyRule{Verbs: []string{r.verb}, APIGroups: []string{r.group}, Resources: []string{r.resource}, ResourceNames: strings.Fields(r.name)})
	}
	u.Expect(provider.Admin.Create(u.ctx, role)).To(Succeed())
	u.bind(namespace, role.Name)
	return u
}

func (u *user) own(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	if obj.GetKind() != "Namespace" {
		obj.SetNamespace(u.namespace)
	}
	return obj
}

func (u *user) create(obj *unstructured.Unstructured) error { return u.api.Create(u.ctx, u.own(obj)) }

// tryCreate and tryPatch store nothing.
func (u *user) tryCreate(obj *unstructured.Unstructured) error {
	return u.api.Create(u.ctx, u.own(obj), client.DryRunAll)
}

func (u *user) tryPatch(kind, fields string) error {
	return u.api.Patch(u.ctx, u.own(object(kind, "")), u.merge(fields), client.DryRunAll)
}

func (u *user) merge(fields string) client.Patch {
	patch, err := yaml.YAMLToJSON([]byte("{" + strings.ReplaceAll(fields, "\t", " ") + "}"))
	u.Expect(err).NotTo(HaveOccurred())
	return client.RawPatch(types.MergePatchType, patch)
}

// beDenied matches a policy's own refusal, and neither RBAC's nor an expression's failure.
func beDenied(message string) OmegaMatcher {
	return And(MatchError(apierrors.IsForbidden, "IsForbidden"), MatchError(ContainSubstring("nested-system-access-")), MatchError(ContainSubstring(message)))
}
