// Package names derives the names of the objects that the provider makes.
package names

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// The components of a control plane. Each is a suffix for Component, and the value of the component label.
const (
	Etcd              = "etcd"
	APIServer         = "apiserver"
	ControllerManager = "controller-manager"
	Scheduler         = "scheduler"
)

// The parts of a control plane that the provider's own program serves. Each is a suffix and a component, as above.
const (
	// Waker marks what the waker needs to serve one tenant.
	Waker = "waker"
	// Task is a pod that takes, checks, restores or deletes a backup.
	Task = "task"
)

// StorageKey is the suffix of the Secret without which etcd's data cannot be read. It is never shortened.
const StorageKey = "storage-key"

// Suffixes of the Services that are not named after a component. No suffix may end in a dash and another suffix, or the
// Clusters "a" and "a-x" could ask for the same name.
const (
	EtcdClient        = "etcd-client"
	APIServerInternal = "apiserver-internal"
	Activity          = "activity"
)

// KubeletClient is the suffix of the Secret with which a tenant's API server calls kubelets. Like Cluster API's own
// Secrets, it is never shortened.
const KubeletClient = "kubelet-client"

// Objects in the provider's own namespace.
const (
	// ServingAuthority is the Secret with the CA that signs for the syncer, the vn-agent and the waker.
	ServingAuthority = "nested-serving-authority"
	// Manager is the manager's Deployment.
	Manager = "nested-manager"
	// Syncer is the syncer's Service.
	Syncer = "nested-syncer"
	// VNAgent is the vn-agent's Service.
	VNAgent = "nested-vn-agent"
	// WakerDeployment is the waker's Deployment.
	WakerDeployment = "nested-waker"
	// AgentTargets is the Secret in which the manager gives the vn-agent the kubeconfig of each Target that answers.
	AgentTargets = "nested-vn-agent-targets"
	// CellNodeDeployment is the cell node's Deployment and Service.
	CellNodeDeployment = "nested-cell-node"
	// CellAuthority is the Secret with the CA that signs for the cell node.
	CellAuthority = "nested-cell-node-authority"
)

// WakerLabels returns the labels that pick the waker's pods.
func WakerLabels() map[string]string {
	return map[string]string{"app.kubernetes.io/name": WakerDeployment}
}

// The defaults for upstream's images.
const (
	// Registry is where its images come from.
	Registry = "registry.k8s.io"
	// DefaultVersion is the Kubernetes release of a new tenant.
	DefaultVersion = "v1.34.3"
	// PauseImage is the sandbox container image of a cell's pod.
	PauseImage = Registry + "/pause:3.10.1"
)

// FirstShard is the syncer's shard in an installation that has only one.
const FirstShard = "0"

// CellNode is the Node that stands for all cells.
const CellNode = "nested-cells"

const (
	// A StatefulSet's name and an 11-character revision make one label value.
	maxStatefulSet = validation.LabelValueMaxLength - 11
	hashLength     = 8
)

// Component returns "<cluster>-<suffix>". Where that could not name both a Service and a StatefulSet, the Cluster's
// part is made to fit and followed by a hash of the original.
func Component(cluster, suffix string) string {
	name := cluster + "-" + suffix
	if len(name) <= maxStatefulSet && len(validation.IsDNS1035Label(name)) == 0 {
		return name
	}
	return shorten(cluster, maxStatefulSet-len(suffix)-1) + "-" + suffix
}

// Label returns an object's name, shortened with a hash if it is too long for a label value.
func Label(name string) string {
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	return shorten(name, validation.LabelValueMaxLength)
}

// Host returns the name by which pods reach a Service, whatever the cluster's domain.
func Host(service, namespace string) string {
	return service + "." + namespace + ".svc"
}

// Mirrored returns the name that one of upstream's images has in another registry. Any other name stays as it is.
func Mirrored(image, registry string) string {
	if path, upstream := strings.CutPrefix(image, Registry+"/"); upstream {
		return registry + "/" + path
	}
	return image
}

func shorten(name string, limit int) string {
	sum := sha256.Sum256([]byte(name))
	stem := strings.ReplaceAll(name, ".", "-")
	if stem == "" || stem[0] < 'a' || stem[0] > 'z' {
		stem = "c" + stem
	}
	stem = stem[:min(len(stem), limit-hashLength-1)]
	return strings.TrimRight(stem, "-") + "-" + hex.EncodeToString(sum[:])[:hashLength]
}
