package targetcluster

import (
	"context"
	_ "embed" // Access is a file.
	"encoding/base64"
	"encoding/json"
	"path"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// The provider's identity in a target, as AccessManifest defines it.
const (
	Namespace      = "nested-target"
	ServiceAccount = "nested"
)

// roleName is the name of the ServiceAccount's ClusterRole.
const roleName = "nested-target"

// tokenTTLSeconds limits how long the manager may be down. It renews a token after a third of this.
const tokenTTLSeconds = 30 * 24 * 60 * 60

// AccessManifest is the manifest of what a target must have: an account, its rights, and the policies that confine them.
//
//go:embed access.yaml
var AccessManifest string

// AccessObjects returns the objects of AccessManifest, in the order in which they can be created.
func AccessObjects() (objects []*unstructured.Unstructured) {
	for document := range strings.SplitSeq(AccessManifest, "\n---\n") {
		obj := &unstructured.Unstructured{}
		utilruntime.Must(yaml.Unmarshal([]byte(document), &obj.Object))
		objects = append(objects, obj)
	}
	return objects
}

// MissingPermission returns the first right of the shipped ClusterRole that the connection does not have in every namespace, or "".
func (c *Connection) MissingPermission(ctx context.Context) (string, error) {
	for _, right := range rights() {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
		if err := c.Create(ctx, review); err != nil {
			return "", err
		}
		if !review.Status.Allowed {
			return right.Verb + " " + path.Join(right.Resource, right.Subresource), nil
		}
	}
	return "", nil
}

func rights() (all []authorizationv1.ResourceAttributes) {
	var role rbacv1.ClusterRole
	for _, obj := range AccessObjects() {
		if obj.GetKind() == "ClusterRole" && obj.GetName() == roleName {
			utilruntime.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &role))
		}
	}
	for _, rule := range role.Rules {
		for _, name := range rule.Resources {
			resource, subresource, _ := strings.Cut(name, "/")
			for _, verb := range rule.Verbs {
				all = append(all, authorizationv1.ResourceAttributes{Group: rule.APIGroups[0], Resource: resource, Subresource: subresource, Verb: verb})
			}
		}
	}
	return all
}

// NewKubeconfig returns a kubeconfig for the server, with a new token of the ServiceAccount.
func NewKubeconfig(ctx context.Context, target client.Client, server *rest.Config) ([]byte, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenTTLSeconds))}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: ServiceAccount}}
	if err := target.SubResource("token").Create(ctx, account, request); err != nil {
		return nil, err
	}
	return Kubeconfig(server, request.Status.Token)
}

// RenewalDue reports whether a third of a ServiceAccount token's life has passed. A server may have granted less than was asked.
func RenewalDue(token string, now time.Time) bool {
	parts := strings.Split(token, ".")
	payload, _ := base64.RawURLEncoding.DecodeString(parts[min(1, len(parts)-1)])
	var claims struct {
		IssuedAt int64 `json:"iat"`
		Expiry   int64 `json:"exp"`
	}
	return json.Unmarshal(payload, &claims) == nil && claims.Expiry > 0 && now.Unix() > claims.IssuedAt+(claims.Expiry-claims.IssuedAt)/3
}
