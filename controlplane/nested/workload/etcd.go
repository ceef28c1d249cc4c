package workload

import (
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
	etcdHealthPort = 2381
	etcdVolume     = "/var/lib/etcd"
)

// EtcdHosts returns the names under which etcd and any of its members are reached.
func (t Tenant) EtcdHosts() []string {
	return []string{t.Host(names.EtcdClient), "*." + t.Host(names.Etcd), "localhost", "127.0.0.1"}
}

// Etcd returns one member on a volume. It is known to peers by its name in a headless Service. Clients use a Service
// with a cluster IP, so that no cached DNS answer leads them to a pod that has been replaced.
func Etcd(etcd *v1alpha1.NestedEtcd, ns *corev1.Namespace) Workload {
	t := TenantOf(etcd)
	url := func(member string, port int) string {
		return fmt.Sprintf("https://%s.%s:%d", member, t.Host(names.Etcd), port)
	}
	health := func(path string) corev1.HTTPGetAction {
		return corev1.HTTPGetAction{Port: intstr.FromInt32(etcdHealthPort), Path: path}
	}
	first := PodName(t.Name(names.Etcd), 0)
	set := program{
		component: names.Etcd,
		binary:    "etcd",
		args: []string{
			"--name=$(POD_NAME)",
			// A folder of its own, as etcd wants one that only its user can read.
			"--data-dir=" + etcdVolume + "/data",
			fmt.Sprintf("--listen-client-urls=https://0.0.0.0:%d", etcdClientPort),
			fmt.Sprintf("--listen-peer-urls=https://0.0.0.0:%d", etcdPeerPort),
			fmt.Sprintf("--listen-metrics-urls=http://0.0.0.0:%d", etcdHealthPort),
			"--advertise-client-urls=" + url("$(POD_NAME)", etcdClientPort),
			"--initial-advertise-peer-urls=" + url("$(POD_NAME)", etcdPeerPort),
			"--initial-cluster=" + first + "=" + url(first, etcdPeerPort),
			"--initial-cluster-token=" + t.Host(names.Etcd),
			"--client-cert-auth=true",
			"--trusted-ca-file=" + path(EtcdCAFile),
			"--cert-file=" + certPath(Own),
			"--key-file=" + keyPath(Own),
			"--peer-client-cert-auth=true",
			"--peer-trusted-ca-file=" + path(EtcdCAFile),
			"--peer-cert-file=" + certPath(Own),
			"--peer-key-file=" + keyPath(Own),
			"--watch-progress-notify-interval=5s",
		},
		env:   []corev1.EnvVar{fieldEnv("POD_NAME", "metadata.name")},
		ports: []corev1.ContainerPort{containerPort("client", etcdClientPort), containerPort("peer", etcdPeerPort), containerPort("metrics", etcdHealthPort)},
		ready: health("/readyz"), live: health("/livez"),
		cpu: "20m", memory: "64Mi",
	}.statefulSet(etcd, ns)

	container := &set.Spec.Template.Spec.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "data", MountPath: etcdVolume})
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{dataClaim(t, etcd.Spec.Storage)}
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

func dataClaim(t Tenant, storage v1alpha1.Storage) corev1.PersistentVolumeClaim {
	claim := corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data", Labels: t.Labels(names.Etcd)},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceStorage: *resource.NewQuantity(int64(storage.SizeGiB)<<30, resource.BinarySI),
			}},
		},
	}
	if storage.StorageClassName != "" {
		claim.Spec.StorageClassName = &storage.StorageClassName
	}
	return claim
}
