package workload

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// wakerGraceSeconds is how long, in seconds, a waker that is no longer needed carries the connections that it has.
const wakerGraceSeconds = 300

// WakerService returns the Service through which the API server tells the waker of requests.
func (t Tenant) WakerService() *corev1.Service {
	return t.service(names.Waker, names.Waker, servicePort("https", AgentPort, AgentPort))
}

// WakerURL returns that Service's address.
func (t Tenant) WakerURL() string {
	return fmt.Sprintf("https://%s:%d", t.Host(names.Waker), AgentPort)
}

// Waker returns the pod that the users' Service selects while the tenant sleeps.
func (a Agent) Waker(t Tenant, apiServer, certificatesHash string) (*appsv1.Deployment, error) {
	spec, err := a.podSpec(Task{Action: Wake, Tenant: t, APIServer: apiServer})
	if err != nil {
		return nil, err
	}
	mount(&spec, CertificatesDir, secretVolume("certificates", t.CertificatesName(names.Waker)))
	spec.TerminationGracePeriodSeconds = new(int64(wakerGraceSeconds))
	spec.Containers[0].Resources = size{cpu: "5m", memory: "32Mi", memoryLimit: "512Mi"}.resources(nil, nil)
	spec.Containers[0].Env = append(spec.Containers[0].Env, goMemoryLimit()...)
	spec.Containers[0].Ports = []corev1.ContainerPort{containerPort("https", APIServerPort), containerPort("activity", AgentPort)}
	// The kubelet probes for readiness as soon as the start-up probe passes.
	spec.Containers[0].StartupProbe, spec.Containers[0].ReadinessProbe = agentPortProbe(), agentPortProbe()
	spec.Containers[0].StartupProbe.FailureThreshold, spec.Containers[0].ReadinessProbe.PeriodSeconds = 120, 30
	return &appsv1.Deployment{
		ObjectMeta: t.Meta(names.Waker, names.Waker),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(1)), RevisionHistoryLimit: new(int32(0)),
			Selector: &metav1.LabelSelector{MatchLabels: t.Selector(names.Waker)},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: t.Labels(names.Waker), Annotations: map[string]string{keys.CertificatesHash: certificatesHash}},
				Spec:       spec,
			},
		},
	}, nil
}
