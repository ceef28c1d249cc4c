package main

import (
	"fmt"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

type caches struct{ pods, policies, namespaces cache.SharedIndexInformer }

func newCaches(from informers.SharedInformerFactory) caches {
	return caches{from.Core().V1().Pods().Informer(), from.Networking().V1().NetworkPolicies().Informer(), from.Core().V1().Namespaces().Informer()}
}

// view shows kube-router the pods' addresses early. As it rewrites every rule at each change, it is shown only the
// namespaces that bear on this node's pods.
type view struct {
	node        string
	live, shown caches
	nodes       cache.Store
	changed     chan struct{}
	// facts are all that the rules were last made from.
	facts sets.Set[string]

	mu    sync.Mutex
	early map[types.UID]string
}

func watch(api kubernetes.Interface, node string) *view {
	factory := informers.NewSharedInformerFactory(api, 0)
	v := &view{
		node: node, live: newCaches(factory), shown: newCaches(informers.NewSharedInformerFactory(api, 0)),
		nodes: factory.Core().V1().Nodes().Informer().GetStore(), changed: make(chan struct{}, 1), early: map[types.UID]string{},
	}
	note := func(any) {
		select {
		case v.changed <- struct{}{}:
		default:
		}
	}
	for _, informer := range []cache.SharedIndexInformer{v.live.pods, v.live.policies, v.live.namespaces} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: note, DeleteFunc: note, UpdateFunc: func(_, now any) { note(now) }})
		utilruntime.Must(err)
	}
	factory.Start(wait.NeverStop)
	factory.WaitForCacheSync(wait.NeverStop)
	return v
}

// assign notes a pod's address. It reports false until the cache shows the pod on its node.
func (v *view) assign(key string, uid types.UID, address string) bool {
	obj, _, _ := v.live.pods.GetStore().GetByKey(key)
	if pod, ok := obj.(*corev1.Pod); !ok || pod.UID != uid || pod.Spec.NodeName == "" {
		return false
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.early[uid] = address
	return true
}

// addressed returns the pods that hold an address of their own.
func (v *view) addressed() (pods []*corev1.Pod) {
	v.mu.Lock()
	defer v.mu.Unlock()
	living := sets.New[types.UID]()
	for _, obj := range v.live.pods.GetStore().List() {
		pod := *obj.(*corev1.Pod)
		living.Insert(pod.UID)
		if address, ok := v.early[pod.UID]; ok {
			pod.Status.PodIP, pod.Status.PodIPs, pod.Status.HostIP = address, []corev1.PodIP{{IP: address}}, v.addressOf(pod.Spec.NodeName)
		}
		if pod.Status.PodIP != "" && !pod.Spec.HostNetwork && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			pods = append(pods, &pod)
		}
	}
	maps.DeleteFunc(v.early, func(uid types.UID, _ string) bool { return !living.Has(uid) })
	return pods
}

func (v *view) addressOf(name string) string {
	obj, _, _ := v.nodes.GetByKey(name)
	if node, ok := obj.(*corev1.Node); ok && len(node.Status.Addresses) > 0 {
		return node.Status.Addresses[0].Address
	}
	return ""
}

// refresh brings what is shown up to date, and reports whether that could change a rule.
func (v *view) refresh() bool {
	all, local, bearing, facts := v.addressed(), sets.New[string](), sets.New[string](), sets.New[string]()
	for _, pod := range all {
		if pod.Spec.NodeName == v.node {
			local.Insert(pod.Namespace)
		}
	}
	var pods, policies, namespaces []any
	selectors := map[string]labels.Selector{}
	for _, obj := range v.live.policies.GetStore().List() {
		if policy := obj.(*networkingv1.NetworkPolicy); local.Has(policy.Namespace) {
			policies = append(policies, policy)
			facts.Insert(fmt.Sprint(policy.UID, policy.Generation))
			bearing.Insert(policy.Namespace)
			addSelectors(selectors, policy)
		}
	}
	for _, obj := range v.live.namespaces.GetStore().List() {
		namespace := obj.(*corev1.Namespace)
		for key, selector := range selectors {
			if selector.Matches(labels.Set(namespace.Labels)) {
				bearing.Insert(namespace.Name)
				namespaces = append(namespaces, namespace)
				for _, pod := range all {
					if pod.Namespace == namespace.Name {
						facts.Insert(key + namespace.Name)
						break
					}
				}
			}
		}
	}
	for _, pod := range all {
		if bearing.Has(pod.Namespace) {
			pods = append(pods, pod)
			facts.Insert(fmt.Sprint(pod.UID, pod.Status.PodIP, pod.Labels))
		}
	}
	if facts.Equal(v.facts) {
		return false
	}
	v.facts = facts
	utilruntime.Must(v.shown.pods.GetIndexer().Replace(pods, ""))
	utilruntime.Must(v.shown.policies.GetIndexer().Replace(policies, ""))
	utilruntime.Must(v.shown.namespaces.GetIndexer().Replace(namespaces, ""))
	return true
}

func addSelectors(selectors map[string]labels.Selector, policy *networkingv1.NetworkPolicy) {
	var peers []networkingv1.NetworkPolicyPeer
	for _, rule := range policy.Spec.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, rule := range policy.Spec.Egress {
		peers = append(peers, rule.To...)
	}
	for _, peer := range peers {
		if selector, err := metav1.LabelSelectorAsSelector(peer.NamespaceSelector); err == nil && peer.NamespaceSelector != nil {
			selectors[selector.String()] = selector
		}
	}
}
