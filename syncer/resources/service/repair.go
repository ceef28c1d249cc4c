package service

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
)

// placeholder is what a Service resolves to in the middle of its repair.
const placeholder = "repairing.invalid"

// intended returns the Service with the spec that it had before a repair began, or the Service itself if none has.
func intended(stored *corev1.Service) *corev1.Service {
	var spec corev1.ServiceSpec
	if stored.Spec.ExternalName != placeholder || json.Unmarshal([]byte(stored.Annotations[keys.Repair]), &spec) != nil {
		return stored
	}
	original := stored.DeepCopy()
	original.Spec = spec
	return original
}

// repair gives a tenant's Service a spec with the granted addresses and node ports. A cluster IP can only be changed by
// way of the type ExternalName; the spec waits in an annotation meanwhile, in case the syncer is killed.
func repair(ctx context.Context, s *engine.Session, stored *corev1.Service, granted *corev1.ServiceSpec) error {
	services := resources.Services.In(s.Tenant)
	if stored.Spec.Type != corev1.ServiceTypeExternalName && stored.Spec.ClusterIP != granted.ClusterIP {
		saved, err := json.Marshal(granted)
		if err != nil {
			return err
		}
		parked := stored.DeepCopy()
		metav1.SetMetaDataAnnotation(&parked.ObjectMeta, keys.Repair, string(saved))
		parked.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: placeholder}
		if stored, err = services.Update(ctx, parked); err != nil {
			return err
		}
	}
	repaired := stored.DeepCopy()
	delete(repaired.Annotations, keys.Repair)
	repaired.Spec = *granted
	_, err := services.Update(ctx, repaired)
	return err
}
