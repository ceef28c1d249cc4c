package vnagent

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

// nodeParameter narrows a request about many pods to one node. Nothing else tells which node is meant, since all of a
// tenant's Nodes lead to the same Service.
const nodeParameter = "node"

// tenantPod is the copy of one of the caller's pods.
type tenantPod struct {
	super   *corev1.Pod
	cluster *cluster
	// namespace and uid are the original's.
	namespace string
	uid       types.UID
}

// ownedBy reports whether the caller may see a pod. The provider's own pods in a tenant's namespaces have no original,
// and so no UID annotation.
func ownedBy(caller mapping.Tenant, namespace string, pod *corev1.Pod) (tenantPod, bool) {
	uid := pod.Annotations[keys.UID]
	owned := pod.Labels[keys.Tenant] == caller.ID && uid != "" && pod.Namespace == caller.Namespace(namespace)
	return tenantPod{super: pod, namespace: namespace, uid: types.UID(uid)}, owned
}

// node returns the name by which the tenant knows the pod's node.
func (p tenantPod) node() string { return mapping.Node(p.cluster.name, p.super.Spec.NodeName) }

// hasContainer reports whether the tenant knows of such a container.
func (p tenantPod) hasContainer(name string) bool {
	named := func(c corev1.Container) bool { return c.Name == name }
	spec := p.super.Spec
	return name != mapping.HelperContainer && (slices.ContainsFunc(spec.Containers, named) ||
		slices.ContainsFunc(spec.InitContainers, named) ||
		slices.ContainsFunc(spec.EphemeralContainers, func(c corev1.EphemeralContainer) bool { return c.Name == name }))
}

// inTenantNames replaces the copy's namespace and UID in a text, the latter also as systemd spells it in a cgroup.
func (p tenantPod) inTenantNames(text string) string {
	systemd := func(uid types.UID) string { return strings.ReplaceAll(string(uid), "-", "_") }
	text = strings.ReplaceAll(text, p.super.Namespace, p.namespace)
	text = strings.ReplaceAll(text, string(p.super.UID), string(p.uid))
	return strings.ReplaceAll(text, systemd(p.super.UID), systemd(p.uid))
}

// requestedPod returns the pod that the path names. Another tenant's pod gives the same error as one that does not
// exist.
func (a *agent) requestedPod(r *http.Request, caller mapping.Tenant) (tenantPod, error) {
	namespace, name, uid, container := r.PathValue("namespace"), r.PathValue("pod"), r.PathValue("uid"), r.PathValue("container")
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return tenantPod{}, refuse(http.StatusBadRequest, "%q is not the name of a namespace", namespace)
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return tenantPod{}, refuse(http.StatusBadRequest, "%q is not the name of a pod", name)
	}
	absent := refuse(http.StatusNotFound, "pod %q does not exist in namespace %q", name, namespace)
	super, in, err := a.findPod(r.Context(), caller, namespace, name)
	if apierrors.IsNotFound(err) {
		return tenantPod{}, absent
	}
	if err != nil {
		return tenantPod{}, fmt.Errorf("reading the pod: %w", err)
	}
	pod, owned := ownedBy(caller, namespace, super)
	pod.cluster = in
	if !owned || (uid != "" && types.UID(uid) != pod.uid) {
		return tenantPod{}, absent
	}
	if container != "" && !pod.hasContainer(container) {
		return tenantPod{}, refuse(http.StatusNotFound, "container %q not found in pod %q", container, name)
	}
	return pod, nil
}

// placedPods returns the caller's pods on the node that the query names, or on any node.
func (a *agent) placedPods(r *http.Request, caller mapping.Tenant) ([]tenantPod, error) {
	query := r.URL.Query()
	node := query.Get(nodeParameter)
	if query.Has(nodeParameter) && len(validation.IsDNS1123Subdomain(node)) > 0 {
		return nil, refuse(http.StatusBadRequest, "parameter %s: %q is not the name of a node", nodeParameter, node)
	}
	placed := fields.OneTermNotEqualSelector("spec.nodeName", "")
	if node == "" {
		remote, _ := a.targets.usedBy(r.Context(), caller)
		return gather(r.Context(), a.home, remote, func(ctx context.Context, c *cluster) ([]tenantPod, error) {
			return c.ownPods(ctx, caller, metav1.NamespaceAll, placed)
		})
	}
	target, err := a.targets.ofNode(r.Context(), node)
	if err != nil {
		return nil, err
	}
	if target == nil {
		return a.home.ownPods(r.Context(), caller, metav1.NamespaceAll, fields.OneTermEqualSelector("spec.nodeName", node))
	}
	ctx, cancel := context.WithTimeout(r.Context(), targetTimeout)
	defer cancel()
	// A long name was shortened for the tenant, so no selector can ask for it.
	pods, err := target.ownPods(ctx, caller, metav1.NamespaceAll, placed)
	return slices.DeleteFunc(pods, func(pod tenantPod) bool { return pod.node() != node }), err
}

// ownPods returns those of the caller's pods in a super namespace that the selector picks.
func (c *cluster) ownPods(ctx context.Context, caller mapping.Tenant, superNamespace string, selector fields.Selector) ([]tenantPod, error) {
	list, err := c.api.Pods(superNamespace).List(ctx, metav1.ListOptions{
		LabelSelector: labels.Set{keys.Tenant: caller.ID}.String(),
		FieldSelector: selector.String(),
	})
	if err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	var pods []tenantPod
	for i := range list.Items {
		if pod, owned := ownedBy(caller, list.Items[i].Annotations[keys.Namespace], &list.Items[i]); owned {
			pod.cluster = c
			pods = append(pods, pod)
		}
	}
	return pods, nil
}
