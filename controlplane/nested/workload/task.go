package workload

import (
	"cmp"
	"encoding/json"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/runas"
)

// AgentCommand is the manager's first argument when it runs as an agent. The second is a Task in JSON.
const AgentCommand = "agent"

// AgentPort is where the manager calls an agent, with TLS and a client certificate.
const AgentPort = 8443

// Where an agent's volumes are mounted.
const (
	KeysDir        = "/keys"
	StorageDir     = "/storage"
	CredentialsDir = "/credentials"
	ArchiveKeysDir = "/archive-keys"
	ScratchDir     = "/scratch"
)

// KeySecrets are the suffixes of the Secrets that a backup holds, and that are retained with etcd's volumes.
var KeySecrets = []secret.Purpose{secret.ClusterCA, secret.EtcdCA, secret.FrontProxyCA, secret.ServiceAccount, names.StorageKey}

// Action is what an agent does.
type Action string

// The actions.
const (
	// Backup writes the archive.
	Backup Action = "backup"
	// Check reads the archive through, and then offers its manifest and keys to the manager.
	Check Action = "check"
	// Seed writes a member's volume from the archive, or without an archive from the member's own data.
	Seed Action = "seed"
	// Discard deletes the archive.
	Discard Action = "discard"
)

// Task is the work of a pod that runs the provider's own program. The pod has no credential of the super cluster.
type Task struct {
	Action  Action            `json:"action"`
	Tenant  Tenant            `json:"tenant"`
	Archive *v1alpha1.Archive `json:"archive,omitempty"`
	// TenantID and Version go into a Backup's manifest.
	TenantID string `json:"tenantID,omitempty"`
	Version  string `json:"version,omitempty"`
	// Identity, if set, is the UID of the kube-system that a Backup must find in etcd.
	Identity string `json:"identity,omitempty"`
	// ID and Ordinal are for a Seed.
	ID      string `json:"id,omitempty"`
	Ordinal int32  `json:"ordinal,omitempty"`
	// Node, if set, is where a Check must run.
	Node string `json:"node,omitempty"`
}

// KeySecret returns the name of the Secret with the keys of the task's archive, if the task needs them.
func (t Task) KeySecret() string {
	if t.Archive == nil || t.Action == Discard {
		return ""
	}
	return t.Archive.Storage.KeySecret()
}

// Agent holds the settings of the pods that run a control plane's tasks.
type Agent struct {
	// Image is the manager's image.
	Image     string
	Images    v1alpha1.Images
	Placement v1alpha1.Placement
	Namespace *corev1.Namespace
}

// Pod returns a pod that does the task once.
func (a Agent) Pod(name string, task Task) (*corev1.Pod, error) {
	spec, err := a.podSpec(task)
	if err != nil {
		return nil, err
	}
	t := task.Tenant
	spec.RestartPolicy, spec.TerminationGracePeriodSeconds = corev1.RestartPolicyNever, new(int64(1))
	if task.Archive != nil {
		if storage := task.Archive.Storage; storage.S3 != nil {
			mount(&spec, CredentialsDir, secretVolume("credentials", storage.S3.SecretName))
		} else {
			mount(&spec, StorageDir, claimVolume("storage", storage.Volume.ClaimName))
			spec.Affinity = nearFirstMember(task)
		}
	}
	if name := task.KeySecret(); name != "" {
		keys := secretVolume("archive-keys", name)
		// The agent says at once that it is missing, where the kubelet would leave the pod pending.
		keys.Secret.Optional = new(true)
		mount(&spec, ArchiveKeysDir, keys)
	}
	scratch := corev1.Volume{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
	switch task.Action {
	case Backup:
		mount(&spec, ScratchDir, scratch)
		mount(&spec, CertificatesDir, secretVolume("certificates", t.CertificatesName(names.Etcd)))
		for _, purpose := range KeySecrets {
			keys := secretVolume("key-"+string(purpose), secret.Name(t.Cluster, purpose))
			// A control plane that has yet to move to this provider has no storage key.
			keys.Secret.Optional = new(purpose == names.StorageKey)
			mount(&spec, KeysDir+"/"+string(purpose), keys)
		}
	case Check:
		mount(&spec, CertificatesDir, secretVolume("certificates", t.CertificatesName(names.Task)))
		spec.Containers[0].ReadinessProbe = agentPortProbe()
	case Seed:
		mount(&spec, ScratchDir, scratch)
		mount(&spec, EtcdVolume, claimVolume("data", ClaimName(dataClaim(t, v1alpha1.Storage{}), t.Member(task.Ordinal))))
	}
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, Name: name, Labels: t.Labels(names.Task)}, Spec: spec}, nil
}

// nearFirstMember places a pod that mounts an archive's volume. A restore mounts that and the first member's together, which a
// volume in another zone or on another node does not allow.
func nearFirstMember(task Task) *corev1.Affinity {
	if task.Node != "" {
		named := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{task.Node}}
		return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{named}}},
		}}}
	}
	first, near := &metav1.LabelSelector{MatchLabels: map[string]string{appsv1.StatefulSetPodNameLabel: task.Tenant.Member(0)}}, &corev1.PodAffinity{}
	for _, key := range []string{corev1.LabelHostname, corev1.LabelTopologyZone} {
		near.PreferredDuringSchedulingIgnoredDuringExecution = append(near.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: first}})
	}
	return &corev1.Affinity{PodAffinity: near}
}

func (a Agent) podSpec(task Task) (corev1.PodSpec, error) {
	if a.Image == "" {
		return corev1.PodSpec{}, errors.New("the manager does not know its own image: start it with --agent-image")
	}
	text, err := json.Marshal(task)
	return corev1.PodSpec{
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		SecurityContext:              runas.For(a.Namespace),
		ImagePullSecrets:             pullSecrets(a.Images),
		NodeSelector:                 a.Placement.NodeSelector,
		Tolerations:                  a.Placement.Tolerations,
		PriorityClassName:            cmp.Or(a.Placement.PriorityClassName, names.ControlPlanePriority),
		Containers: []corev1.Container{{
			Name:            string(task.Action),
			Image:           a.Image,
			ImagePullPolicy: corev1.PullIfNotPresent,
			Command:         []string{"/manager", AgentCommand, escapeVariables(string(text))},
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi"),
			}},
			SecurityContext:          runas.Container(),
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}},
	}, err
}

func mount(spec *corev1.PodSpec, dir string, volume corev1.Volume) {
	spec.Volumes = append(spec.Volumes, volume)
	spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: dir})
}

func claimVolume(name, claim string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}
}

func agentPortProbe() *corev1.Probe {
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(AgentPort)}}, PeriodSeconds: 1}
}
