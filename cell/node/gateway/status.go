package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	podresource "k8s.io/component-helpers/resource"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

// hugeExponent finds a quantity that would take minutes and gigabytes to parse.
var hugeExponent = regexp.MustCompile(`":"[^"\w]*[0-9.]*[eE][-+]?[0-9]{5,}[^"\w]*"`)

func applyStatusPatch(status corev1.PodStatus, patch []byte) (corev1.PodStatus, error) {
	var pod corev1.Pod
	content, err := json.Marshal(corev1.Pod{Status: status})
	if err == nil {
		content, err = strategicpatch.StrategicMergePatch(content, patch, pod)
	}
	switch {
	case err != nil:
	case len(content) > maxBody:
		err = fmt.Errorf("the status would have more than %d bytes", maxBody)
	case hugeExponent.Match(content):
		err = errors.New("the status has a quantity that is out of range")
	default:
		err = json.Unmarshal(content, &pod)
	}
	return pod.Status, err
}

// checkStatus rejects a status that revives a finished pod or has an address that the cloud did not assign. With a
// false address, a cell could direct its Services' traffic and the API server's proxy anywhere.
func (c *Connection) checkStatus(before, pod *corev1.Pod) error {
	if podspec.Finished(before) && pod.Status.Phase != before.Status.Phase {
		return forbidden("status.phase: the pod has finished")
	}
	own := c.podIP(pod.Spec.HostNetwork)
	other := func(want string) func(string) bool { return func(ip string) bool { return ip != "" && ip != want } }
	status := &pod.Status
	if other(own)(status.PodIP) || slices.ContainsFunc(status.PodIPs, func(ip corev1.PodIP) bool { return other(own)(ip.IP) }) {
		return forbidden("status.podIPs: the cloud gave this pod %s", own)
	}
	host := other(c.instance.HostIP)
	if host(status.HostIP) || slices.ContainsFunc(status.HostIPs, func(ip corev1.HostIP) bool { return host(ip.IP) }) {
		return forbidden("status.hostIPs: the cloud gave this VM %s", c.instance.HostIP)
	}
	return nil
}

// setPodIP sets an isolated pod's address before its containers start, because other pods' policies admit it by
// address. It clears a tunnelled pod's address, which the cluster cannot reach.
func (c *Connection) setPodIP(pod *corev1.Pod) {
	if c.tunnelled {
		pod.Status.PodIP, pod.Status.PodIPs = "", nil
	} else if metav1.HasAnnotation(pod.ObjectMeta, keys.CellIsolated) && pod.Status.PodIP == "" && !pod.Spec.HostNetwork && !podspec.Finished(pod) {
		pod.Status.PodIP, pod.Status.PodIPs = c.instance.PodIP, []corev1.PodIP{{IP: c.instance.PodIP}}
	}
}

// capResources keeps a status from claiming more than the whole pod asks for, or asked for before a resize. The
// scheduler counts the larger of spec and status, so one cell could otherwise fill the node.
func capResources(before, pod *corev1.Pod) {
	limit := podresource.PodRequests(before, podresource.PodResourcesOptions{})
	for _, reported := range reportedResources(&before.Status) {
		for name, amount := range reported {
			if amount.Cmp(limit[name]) > 0 {
				limit[name] = amount
			}
		}
	}
	for _, reported := range reportedResources(&pod.Status) {
		for name, amount := range reported {
			if amount.Cmp(limit[name]) > 0 {
				reported[name] = limit[name]
			}
		}
	}
}

func reportedResources(status *corev1.PodStatus) []corev1.ResourceList {
	lists := []corev1.ResourceList{status.AllocatedResources}
	if status.Resources != nil {
		lists = append(lists, status.Resources.Requests)
	}
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		lists = append(lists, c.AllocatedResources)
		if c.Resources != nil {
			lists = append(lists, c.Resources.Requests)
		}
	}
	return lists
}
