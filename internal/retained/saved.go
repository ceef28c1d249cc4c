package retained

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

const savedFile = "saved.json"

// Saved is what the manager copies from a tenant's namespace to a Secret in its own, where it outlasts that namespace. The
// Secret exists from when the tenant has its id until it is purged, so it also says whose the id is.
type Saved struct {
	// Namespace is the tenant's namespace.
	Namespace string `json:"namespace"`
	// Secrets are the tenant's keys, by name.
	Secrets map[string]corev1.Secret `json:"secrets,omitempty"`
	// Claims are etcd's claims. They are saved when the tenant is deleted.
	Claims []corev1.PersistentVolumeClaim `json:"claims,omitempty"`
	// Targets are the targets that the tenant used at any of its deletions. Kept volumes may still be there after an
	// undelete.
	Targets []string `json:"targets,omitempty"`
	// Record is a copy of a deleted tenant's record. The record is created again from it if it is deleted, as happens
	// with its CRD.
	Record *infrav1.DeletedTenantRecord `json:"record,omitempty"`
}

// SavedKey returns where a tenant's Saved is.
func SavedKey(providerNamespace, id string) client.ObjectKey {
	return client.ObjectKey{Namespace: providerNamespace, Name: "nested-tenant-" + id}
}

// ReadSaved is the reverse of Write.
func ReadSaved(from *corev1.Secret) (*Saved, error) {
	saved := &Saved{}
	if err := json.Unmarshal(from.Data[savedFile], saved); err != nil {
		return nil, fmt.Errorf("the Secret %s/%s: %w", from.Namespace, from.Name, err)
	}
	return saved, nil
}

// Write stores s as the content of a Secret.
func (s *Saved) Write(into *corev1.Secret, id string) error {
	content, err := json.Marshal(s)
	into.Data = map[string][]byte{savedFile: content}
	metav1.SetMetaDataLabel(&into.ObjectMeta, keys.RetainedFor, id)
	metav1.SetMetaDataLabel(&into.ObjectMeta, keys.RetainedIn, s.Namespace)
	return err
}
