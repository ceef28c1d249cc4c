package workload

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// EtcdVersion is the tag of the etcd image that this release runs.
const EtcdVersion = "3.6.17-0"

const (
	etcdClientPort = 2379
	etcdPeerPort   = 2380
	// EtcdHealthPort serves probes and metrics, without TLS.
	EtcdHealthPort = 2381
)

// EtcdVolume is where a member's volume is mounted.
const EtcdVolume = "/var/lib/etcd"

// EtcdHosts returns the names under which etcd and any of its members are reached.
func (t Tenant) EtcdHosts() []string {
	return []string{t.Host(names.EtcdClient), "*." + t.Host(names.Etcd), "localhost", "127.0.0.1"}
}

// EtcdURL returns where clients reach any ready member.
func (t Tenant) EtcdURL() string {
	return fmt.Sprintf("https://%s:%d", t.Host(names.EtcdClient), etcdClientPort)
}

// Member returns the name of an etcd member, which is also its pod's.
func (t Tenant) Member(ordinal int32) string { return PodName(t.Name(names.Etcd), ordinal) }

// PeerURL returns where the other members reach one.
func (t Tenant) PeerURL(member string) string { return t.memberURL(member, etcdPeerPort) }

// ClientURL returns where clients reach one member.
func (t Tenant) ClientURL(member string) string { return t.memberURL(member, etcdClientPort) }

func (t Tenant) memberURL(member string, port int) string {
	return fmt.Sprintf("https://%s.%s:%d", member, t.Host(names.Etcd), port)
}

// EtcdQuota returns the size in bytes at which etcd refuses writes. Defragmenting takes as much again.
func EtcdQuota(spec v1alpha1.NestedEtcdSpec) int64 {
	return int64(cmp.Or(spec.QuotaMiB, min(max(spec.Storage.SizeGiB*512, 2048), 8192))) << 20
}

// Etcd returns the members' pods; how many, and when one is replaced, is for the caller to decide. A member is known to
// peers by its name in a headless Service. Clients use a Service with a cluster IP, so that no cached DNS answer leads
// them to a pod that has been replaced.
func Etcd(etcd *v1alpha1.NestedEtcd, ns *corev1.Namespace) Workload {
	t := TenantOf(etcd)
	health := func(path string) corev1.HTTPGetAction {
		return corev1.HTTPGetAction{Port: intstr.FromInt32(EtcdHealthPort), Path: path}
	}
	set := program{
		component: names.Etcd,
		binary:    "etcd",
		args: []string{
			"--name=$(POD_NAME)",
			// A folder of its own, as etcd wants one that only its user can read.
			"--data-dir=" + EtcdVolume + "/data",
			fmt.Sprintf("--listen-client-urls=https://0.0.0.0:%d", etcdClientPort),
			fmt.Sprintf("--listen-peer-urls=https://0.0.0.0:%d", etcdPeerPort),
			fmt.Sprintf("--listen-metrics-urls=http://0.0.0.0:%d", EtcdHealthPort),
			"--advertise-client-urls=" + t.ClientURL("$(POD_NAME)"),
			"--initial-advertise-peer-urls=" + t.PeerURL("$(POD_NAME)"),
			"--initial-cluster=$(" + InitialClusterKey + ")",
			"--initial-cluster-state=$(" + InitialClusterStateKey + ")",
			"--max-learners=4",
			fmt.Sprint("--quota-backend-bytes=", EtcdQuota(etcd.Spec)),
			"--initial-cluster-token=" + t.Host(names.Etcd),
			"--client-cert-auth=true",
			"--trusted-ca-file=" + path(EtcdCAFile),
			"--cert-file=" + certPath(Own),
			"--key-file=" + keyPath(Own),
			"--peer-client-cert-auth=true",
			"--peer-trusted-ca-file=" + path(EtcdCAFile),
			"--peer-cert-file=" + certPath(Own),
			"--peer-key-file=" + keyPath(Own),
			// The check is a reverse lookup of the peer's address, which gives a name in a domain that we do not know.
			"--peer-skip-client-san-verification=true",
			"--watch-progress-notify-interval=5s",
		},
		env:   []corev1.EnvVar{fieldEnv("POD_NAME", "metadata.name")},
		ports: []corev1.ContainerPort{containerPort("client", etcdClientPort), containerPort("peer", etcdPeerPort), containerPort("metrics", EtcdHealthPort)},
		ready: health("/readyz"), live: health("/livez"),
		// The whole database is mapped into memory.
		size: size{cpu: "20m", memory: "64Mi", memoryLimit: fmt.Sprint(EtcdQuota(etcd.Spec)>>20+1024, "Mi")},
		idle: idleEtcd, behindService: true,
	}.statefulSet(etcd, ns)

	container := &set.Spec.Template.Spec.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "data", MountPath: EtcdVolume})
	container.EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: t.Name(initialClusterSuffix)}}}}
	// A learner waits for the others, for however long.
	container.StartupProbe.HTTPGet.Path += "?exclude=non_learner"
	// A member that is cut off hangs its clients for as long as the Service has it.
	container.ReadinessProbe.TimeoutSeconds, container.ReadinessProbe.FailureThreshold = 5, 2
	set.Spec.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}
	if storage := etcd.Spec.Storage; storage.Ephemeral {
		scratch := &corev1.EmptyDirVolumeSource{SizeLimit: volumeSize(storage)}
		set.Spec.Template.Spec.Volumes = append(set.Spec.Template.Spec.Volumes, corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: scratch}})
	} else {
		set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{dataClaim(t, storage)}
	}
	// Serve until the Service has dropped the pod.
	container.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 2}}}
	// The data outlives the StatefulSet and the NestedEtcd, and goes only with the control plane.
	set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{
		WhenDeleted: appsv1.RetainPersistentVolumeClaimRetentionPolicyType,
		WhenScaled:  appsv1.RetainPersistentVolumeClaimRetentionPolicyType,
	}

	client := servicePort("client", etcdClientPort, etcdClientPort)
	members := t.service(names.Etcd, names.Etcd, client, servicePort("peer", etcdPeerPort, etcdPeerPort))
	members.Spec.ClusterIP = corev1.ClusterIPNone
	members.Spec.PublishNotReadyAddresses = true // Members must find each other to become ready.
	return Workload{StatefulSet: set, Services: []*corev1.Service{members, t.service(names.EtcdClient, names.Etcd, client)}}
}

// MemberClaim returns the claim that the StatefulSet would make for a member.
func MemberClaim(etcd *v1alpha1.NestedEtcd, ordinal int32) *corev1.PersistentVolumeClaim {
	t := TenantOf(etcd)
	claim := dataClaim(t, etcd.Spec.Storage)
	claim.Namespace, claim.Name = t.Namespace, ClaimName(claim, t.Member(ordinal))
	return &claim
}

func volumeSize(storage v1alpha1.Storage) *resource.Quantity {
	return resource.NewQuantity(int64(storage.SizeGiB)<<30, resource.BinarySI)
}

func dataClaim(t Tenant, storage v1alpha1.Storage) corev1.PersistentVolumeClaim {
	claim := corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data", Labels: t.Labels(names.Etcd)},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceStorage: *volumeSize(storage),
			}},
		},
	}
	if storage.StorageClassName != "" {
		claim.Spec.StorageClassName = &storage.StorageClassName
	}
	return claim
}
