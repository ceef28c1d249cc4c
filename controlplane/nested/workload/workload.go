package workload

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/runas"
)

// Workload is what one component runs as.
type Workload struct {
	StatefulSet *appsv1.StatefulSet
	Services    []*corev1.Service
}

// program is what differs between components.
type program struct {
	component string
	// binary is the name of the image and of the command in it.
	binary string
	args   []string
	env    []corev1.EnvVar
	ports  []corev1.ContainerPort
	// ready and live are the probes' targets.
	ready, live   corev1.HTTPGetAction
	behindService bool
	size          size
	idle          idleTuning
}

// statefulSet returns the program's pods. Pods start and stop in parallel, so that one broken pod holds up
// neither the others nor its own replacement.
func (p program) statefulSet(c v1alpha1.Component, ns *corev1.Namespace) *appsv1.StatefulSet {
	t, spec := TenantOf(c), c.CommonSpec()
	annotations := map[string]string{keys.Version: spec.Version, keys.CertificatesHash: spec.CertificatesHash}
	if !spec.RestartedAt.IsZero() {
		annotations[keys.RestartedAt] = spec.RestartedAt.UTC().Format(time.RFC3339)
	}
	selector := &metav1.LabelSelector{MatchLabels: t.Selector(p.component)}
	return &appsv1.StatefulSet{
		ObjectMeta: t.Meta(p.component, p.component),
		Spec: appsv1.StatefulSetSpec{
			Replicas:             new(max(spec.Candidates, 1)),
			ServiceName:          t.Name(p.component),
			Selector:             selector,
			PodManagementPolicy:  appsv1.ParallelPodManagement,
			UpdateStrategy:       appsv1.StatefulSetUpdateStrategy{Type: appsv1.RollingUpdateStatefulSetStrategyType},
			RevisionHistoryLimit: ptr.To[int32](2),
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: t.Labels(p.component), Annotations: annotations},
				Spec: corev1.PodSpec{
					AutomountServiceAccountToken: ptr.To(false),
					EnableServiceLinks:           ptr.To(false),
					SecurityContext:              runas.For(ns),
					ImagePullSecrets:             pullSecrets(spec.Images),
					NodeSelector:                 spec.Placement.NodeSelector,
					Tolerations:                  spec.Placement.Tolerations,
					PriorityClassName:            cmp.Or(spec.Placement.PriorityClassName, names.ControlPlanePriority),
					Affinity:                     spread(spec.Placement, selector),
					Containers:                   []corev1.Container{p.container(spec)},
					Volumes:                      []corev1.Volume{secretVolume("certificates", t.CertificatesName(p.component))},
				},
			},
		},
	}
}

func (p program) container(spec *v1alpha1.ComponentSpec) corev1.Container {
	p.idle.apply(&p, spec.ComponentSettings)
	// Only a component that serves through a Service must leave it quickly.
	readinessPeriod := int32(10)
	if p.behindService {
		readinessPeriod = 3
	}
	return corev1.Container{
		Name:            p.component,
		Image:           image(spec.Images.Registry, p.binary, spec.Version),
		ImagePullPolicy: corev1.PullIfNotPresent,
		Command:         []string{p.binary},
		Args:            withExtra(append(p.args, featureGates(spec.FeatureGates)...), spec.ExtraArgs),
		Env:             append(p.env, goMemoryLimit()...),
		Ports:           p.ports,
		Resources:       p.size.resources(spec.Resources.Requests, spec.Resources.Limits),
		SecurityContext: runas.Container(),
		VolumeMounts:    []corev1.VolumeMount{{Name: "certificates", MountPath: CertificatesDir, ReadOnly: true}},
		// The kubelet probes for readiness as soon as the start-up probe passes, so only that one has to be frequent.
		StartupProbe:   probe(p.ready, 1, 300),
		ReadinessProbe: probe(p.ready, readinessPeriod, 3),
		LivenessProbe:  probe(p.live, 10, 8),
		// The end of the log then explains a crash in the conditions.
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

func image(registry, binary, version string) string {
	return cmp.Or(registry, names.Registry) + "/" + binary + ":" + version
}

// Images returns the upstream names of the images that a control plane of a version can run.
func Images(version string) []string {
	return []string{
		image("", "etcd", EtcdVersion), image("", "kube-apiserver", version), image("", "kube-controller-manager", version), image("", "kube-scheduler", version),
	}
}

func probe(get corev1.HTTPGetAction, period, failures int32) *corev1.Probe {
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &get}, PeriodSeconds: period, TimeoutSeconds: 10, FailureThreshold: failures}
}

func httpsGet(port int32, path string) corev1.HTTPGetAction {
	return corev1.HTTPGetAction{Scheme: corev1.URISchemeHTTPS, Port: intstr.FromInt32(port), Path: path}
}

func containerPort(name string, port int32) corev1.ContainerPort {
	return corev1.ContainerPort{Name: name, ContainerPort: port, Protocol: corev1.ProtocolTCP}
}

func secretVolume(name, secret string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}}}
}

func fieldEnv(name, field string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: field}}}
}

// escapeVariables keeps the kubelet from reading $(NAME) in a user's text as a variable.
func escapeVariables(text string) string {
	return strings.ReplaceAll(text, "$", "$$")
}

// service leaves the type unset, so that an administrator can change it.
func (t Tenant) service(suffix, component string, ports ...corev1.ServicePort) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: t.Meta(suffix, component),
		Spec:       corev1.ServiceSpec{Selector: t.Selector(component), Ports: ports},
	}
}

func servicePort(name string, port, target int32) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Port: port, TargetPort: intstr.FromInt32(target), Protocol: corev1.ProtocolTCP}
}

// ClaimName returns the name that a StatefulSet gives the claim of one of its pods.
func ClaimName(template corev1.PersistentVolumeClaim, pod string) string {
	return template.Name + "-" + pod
}

// PodName returns the name of a StatefulSet's pod.
func PodName(statefulSet string, ordinal int32) string {
	return fmt.Sprintf("%s-%d", statefulSet, ordinal)
}
