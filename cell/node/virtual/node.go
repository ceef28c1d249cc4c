// Package virtual registers the Node that stands for all cells, for as long as there is a CellClass.
package virtual

import (
	"context"
	"time"

	vk "github.com/virtual-kubelet/virtual-kubelet/node"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// Node describes the virtual node.
type Node struct {
	Cluster kubernetes.Interface
	Cache   client.Reader
	Name    string
	// IP and Port are where this replica serves the kubelet API.
	IP       string
	Port     int32
	Capacity corev1.ResourceList
	// CA returns the certificate with which callers verify the kubelet API.
	CA func() (string, error)
}

// Used reports whether there is a CellClass or a Cell.
func Used(ctx context.Context, cache client.Reader) bool {
	var classes infrav1.CellClassList
	var cells infrav1.CellList
	// An error counts as used, because deleting the Node would delete its pods.
	return cache.List(ctx, &classes, client.UnsafeDisableDeepCopy) != nil || len(classes.Items) > 0 ||
		cache.List(ctx, &cells, client.UnsafeDisableDeepCopy) != nil || len(cells.Items) > 0
}

// Run maintains the Node and its lease until the context ends. It leaves both in place for the next leader.
func (n Node) Run(ctx context.Context) {
	for ctx.Err() == nil {
		var err error
		if Used(ctx, n.Cache) {
			err = n.maintain(ctx)
		} else if err = client.IgnoreNotFound(n.Cluster.CoreV1().Nodes().Delete(ctx, n.Name, metav1.DeleteOptions{})); err == nil {
			n.waitUntilUsedIs(ctx, true)
		}
		if err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot keep the virtual node")
			time.Sleep(time.Second)
		}
	}
}

func (n Node) waitUntilUsedIs(ctx context.Context, used bool) {
	_ = wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		return Used(ctx, n.Cache) == used, nil
	})
}

func (n Node) maintain(ctx context.Context) error {
	ca, err := n.CA()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		n.waitUntilUsedIs(ctx, false)
		cancel()
	}()
	nodes := n.Cluster.CoreV1().Nodes()
	controller, err := vk.NewNodeController(vk.NaiveNodeProvider{}, n.object(ca), nodes,
		vk.WithNodeEnableLeaseV1(n.Cluster.CoordinationV1().Leases(corev1.NamespaceNodeLease), vk.DefaultLeaseDuration),
		// Pod GC gives the pods of a deleted Node 40 seconds.
		vk.WithNodeStatusUpdateInterval(20*time.Second),
		vk.WithNodeStatusUpdateErrorHandler(func(ctx context.Context, err error) error {
			if apierrors.IsNotFound(err) {
				_, err = nodes.Create(ctx, n.object(ca), metav1.CreateOptions{})
			}
			return err
		}),
	)
	if err != nil {
		return err
	}
	return controller.Run(ctx)
}

// object returns the Node. It has no kubernetes.io/os label, so that most DaemonSets skip it. It has no hostname label
// either: its pods share no host, and topology spread must not count it as an empty one.
func (n Node) object(ca string) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: n.Name,
			Labels: map[string]string{
				keys.CellNode: "true", "type": "virtual-kubelet", corev1.LabelNodeExcludeBalancers: "true",
			},
			Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true", keys.KubeletCA: ca},
		},
		Spec: corev1.NodeSpec{
			// A cloud's node controller deletes a Node whose VM is missing, but ignores a provider ID of another
			// scheme.
			ProviderID: "nested://" + n.Name,
			Taints:     []corev1.Taint{{Key: keys.CellNode, Value: "true", Effect: corev1.TaintEffectNoSchedule}},
		},
		Status: corev1.NodeStatus{
			Capacity: n.Capacity, Allocatable: n.Capacity,
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.IP}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: n.Port}},
			NodeInfo:        corev1.NodeSystemInfo{OperatingSystem: "linux", OSImage: "a VM for each pod"},
		},
	}
	for _, kind := range []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		condition := corev1.NodeCondition{Type: kind, Status: corev1.ConditionFalse, Reason: "CellNodeReady", LastTransitionTime: metav1.Now()}
		if kind == corev1.NodeReady {
			condition.Status = corev1.ConditionTrue
		}
		node.Status.Conditions = append(node.Status.Conditions, condition)
	}
	return node
}
