package dns

import (
	"fmt"
	"net"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/runas"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/service"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

const directory = "/etc/coredns"

// Other names go to the node's resolver, not the super cluster's DNS, which would tell of the neighbours' Services.
const corefile = `.:53 {
    errors
    health :8080
    ready :8181
    hosts %[2]s/hosts {
        ttl 30
        fallthrough
    }
    kubernetes %[1]s in-addr.arpa ip6.arpa {
        kubeconfig %[2]s/kubeconfig
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    forward . /etc/resolv.conf {
        max_concurrent 1000
    }
    cache 30 {
        disable success %[1]s
        disable denial %[1]s
    }
    loadbalance
}
`

func configuration(s translate.Settings, ca []byte, hosts string) (map[string]string, error) {
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			"tenant": {Server: "https://" + net.JoinHostPort(s.APIServer()), CertificateAuthorityData: ca},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"dns": {TokenFile: directory + "/token"}},
		Contexts:       map[string]*clientcmdapi.Context{"dns": {Cluster: "tenant", AuthInfo: "dns"}},
		CurrentContext: "dns",
	})
	return map[string]string{"Corefile": fmt.Sprintf(corefile, s.Domain, directory), "kubeconfig": string(kubeconfig), "hosts": hosts}, err
}

func deployment(s translate.Settings, namespace *corev1.Namespace, image, priorityClass, restartOn string) *appsv1.Deployment {
	labels := service.DNSPods()
	labels[keys.Tenant] = s.ID
	security := runas.For(namespace)
	security.Sysctls = []corev1.Sysctl{{Name: "net.ipv4.ip_unprivileged_port_start", Value: "53"}}
	own := corev1.LocalObjectReference{Name: name}
	spec := corev1.PodSpec{
		ServiceAccountName:           name,
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		DNSPolicy:                    corev1.DNSDefault,
		PriorityClassName:            priorityClass,
		NodeSelector:                 s.Policy.NodePool.Selector,
		Tolerations:                  s.Policy.NodePool.Tolerations,
		SecurityContext:              security,
		Containers:                   []corev1.Container{container(image)},
		Volumes: []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
			Sources: []corev1.VolumeProjection{
				{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: own}},
				{Secret: &corev1.SecretProjection{LocalObjectReference: own}},
			},
		}}}},
	}
	if policy.Tolerates(spec.Tolerations, policy.CellTaint) {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{policy.NotCellNode}}},
		}}}
	}
	return &appsv1.Deployment{
		ObjectMeta: s.OwnMeta(metav1.NamespaceSystem, name),
		Spec: appsv1.DeploymentSpec{
			RevisionHistoryLimit: new(int32(1)),
			Selector:             &metav1.LabelSelector{MatchLabels: service.DNSPods()},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{keys.Hash: translate.Hash(spec) + restartOn}},
				Spec:       spec,
			},
		},
	}
}

func container(image string) corev1.Container {
	security := runas.Container()
	// The upstream binary carries this capability, and does not start without it.
	security.Capabilities.Add = []corev1.Capability{"NET_BIND_SERVICE"}
	get := func(path string, port int32) corev1.ProbeHandler {
		return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(port)}}
	}
	return corev1.Container{
		Name:            "coredns",
		Image:           image,
		ImagePullPolicy: corev1.PullIfNotPresent,
		Args:            []string{"-conf", directory + "/Corefile"},
		// The collector works harder near the memory limit, where the kernel would end the process.
		Env: []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: "200MiB"}},
		Ports: []corev1.ContainerPort{
			{Name: "dns", ContainerPort: 53, Protocol: corev1.ProtocolUDP},
			{Name: "dns-tcp", ContainerPort: 53, Protocol: corev1.ProtocolTCP},
		},
		VolumeMounts: []corev1.VolumeMount{{Name: "config", MountPath: directory, ReadOnly: true}},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("256Mi")},
		},
		StartupProbe:   &corev1.Probe{ProbeHandler: get("/ready", 8181), PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 300},
		ReadinessProbe: &corev1.Probe{ProbeHandler: get("/ready", 8181), TimeoutSeconds: 5},
		LivenessProbe:  &corev1.Probe{ProbeHandler: get("/health", 8080), TimeoutSeconds: 5, FailureThreshold: 6},
		// It answers until the Service has dropped the pod. Unlike CoreDNS's own lameduck, this ends with a shorter grace period.
		Lifecycle:                &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 5}}},
		SecurityContext:          security,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}
