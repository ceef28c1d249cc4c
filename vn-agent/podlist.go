package vnagent

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
)

func (a *agent) podList(w http.ResponseWriter, r *http.Request, caller mapping.Tenant) error {
	pods, err := a.placedPods(r, caller)
	if err != nil {
		return err
	}
	list := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: []corev1.Pod{}}
	for _, pod := range pods {
		list.Items = append(list.Items, pod.view())
	}
	body, err := json.Marshal(list)
	if err != nil {
		return err
	}
	send(w, "application/json", body)
	return nil
}

// view returns the pod as its tenant may see it. Of the spec it has only what is the same on both sides.
func (p tenantPod) view() corev1.Pod {
	super, status := p.super, *p.super.Status.DeepCopy()
	status.InitContainerStatuses = slices.DeleteFunc(status.InitContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.Name == mapping.HelperContainer
	})
	for _, statuses := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses} {
		for i := range statuses {
			statuses[i].VolumeMounts = nil
			if waiting := statuses[i].State.Waiting; waiting != nil {
				waiting.Message = p.inTenantNames(waiting.Message)
			}
		}
	}
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: super.Name, Namespace: p.namespace, UID: p.uid,
			Labels: withoutOurKeys(super.Labels), Annotations: withoutOurKeys(super.Annotations),
			CreationTimestamp: super.CreationTimestamp,
			DeletionTimestamp: super.DeletionTimestamp, DeletionGracePeriodSeconds: super.DeletionGracePeriodSeconds,
		},
		Spec: corev1.PodSpec{
			NodeName:       p.node(),
			RestartPolicy:  super.Spec.RestartPolicy,
			HostNetwork:    super.Spec.HostNetwork,
			InitContainers: containerViews(super.Spec.InitContainers),
			Containers:     containerViews(super.Spec.Containers),
		},
		Status: status,
	}
}

func containerViews(containers []corev1.Container) []corev1.Container {
	var views []corev1.Container
	for _, c := range containers {
		if c.Name != mapping.HelperContainer {
			views = append(views, corev1.Container{
				Name: c.Name, Image: c.Image, Command: c.Command, Args: c.Args, WorkingDir: c.WorkingDir,
				Ports: c.Ports, Resources: c.Resources, RestartPolicy: c.RestartPolicy,
			})
		}
	}
	return views
}

func withoutOurKeys(all map[string]string) map[string]string {
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(key, _ string) bool { return strings.HasPrefix(key, keys.Prefix) })
	return kept
}
