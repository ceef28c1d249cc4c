package retained

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// transient are the annotations that apply to one object only, and not to the object that an undelete creates from it.
var transient = []string{
	keys.Purge, keys.Recorded, keys.TearingDown, keys.Asleep, keys.Replaceable, clusterv1.PausedAnnotation, "runtime.cluster.x-k8s.io/ok-to-delete",
	"pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller", "volume.kubernetes.io/selected-node",
}

// Meta returns the part of an object's metadata that it is to be created with again.
func Meta(of metav1.Object) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: of.GetNamespace(), Name: of.GetName(), Labels: maps.Clone(of.GetLabels()), Annotations: maps.Clone(of.GetAnnotations())}
	for _, key := range transient {
		delete(meta.Annotations, key)
	}
	return meta
}

// Manifests are a tenant's objects.
type Manifests struct {
	Cluster        *clusterv1.Cluster
	Infrastructure *infrav1.NestedCluster
	// ControlPlane is nil if someone else runs it.
	ControlPlane *controlplanev1.NestedControlPlane
}

// Encode returns a List that creates the objects anew, the Cluster last.
func (m Manifests) Encode() (string, error) {
	infrastructure := &infrav1.NestedCluster{ObjectMeta: Meta(m.Infrastructure), Spec: m.Infrastructure.Spec}
	infrastructure.SetGroupVersionKind(infrav1.GroupVersion.WithKind("NestedCluster"))
	delete(infrastructure.Annotations, keys.RetainVolumes)
	items := []runtime.RawExtension{{Object: infrastructure}}
	if m.ControlPlane != nil {
		cp := &controlplanev1.NestedControlPlane{ObjectMeta: Meta(m.ControlPlane), Spec: m.ControlPlane.Spec}
		cp.SetGroupVersionKind(controlplanev1.GroupVersion.WithKind(controlplanev1.NestedControlPlaneKind))
		// It would roll back the data that was kept.
		cp.Spec.Restore = nil
		items = append(items, runtime.RawExtension{Object: cp})
	}
	cluster := &clusterv1.Cluster{ObjectMeta: Meta(m.Cluster), Spec: m.Cluster.Spec}
	cluster.SetGroupVersionKind(clusterv1.GroupVersion.WithKind(clusterv1.ClusterKind))
	list := corev1.List{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: append(items, runtime.RawExtension{Object: cluster})}
	text, err := json.Marshal(list)
	return string(text), err
}

// Decode is the reverse of Encode.
func Decode(text string) (Manifests, error) {
	var m Manifests
	var list corev1.List
	err := json.Unmarshal([]byte(text), &list)
	for i := 0; err == nil && i < len(list.Items); i++ {
		var head metav1.TypeMeta
		raw := list.Items[i].Raw
		if err = json.Unmarshal(raw, &head); err != nil {
			break
		}
		switch head.Kind {
		case clusterv1.ClusterKind:
			err = json.Unmarshal(raw, &m.Cluster)
		case "NestedCluster":
			err = json.Unmarshal(raw, &m.Infrastructure)
		case controlplanev1.NestedControlPlaneKind:
			err = json.Unmarshal(raw, &m.ControlPlane)
		}
	}
	if err != nil {
		return Manifests{}, fmt.Errorf("spec.manifests: %w", err)
	}
	if m.Cluster == nil || m.Infrastructure == nil {
		return Manifests{}, errors.New("spec.manifests: it lacks the Cluster or the NestedCluster")
	}
	return m, nil
}
