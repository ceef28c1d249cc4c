package syncstate

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

// v0.1 stored the state on the kubeconfig Secret, in these annotations and in three that keys still has.
const (
	suspendedAnnotation = keys.Prefix + "suspended"
	resumedAtAnnotation = keys.Prefix + "resumed-at"
	tokenKeyAnnotation  = keys.Prefix + "token-key"
)

// Migrate moves the state that v0.1 stored into the status. It must run before the rollout budget, or a tenant would not
// be synced while it waits for its turn.
func (r Reconciler) Migrate(ctx context.Context, s *scope.Scope) error {
	kubeconfig := &corev1.Secret{}
	err := r.Client.Get(ctx, s.SecretKey(secret.Kubeconfig), kubeconfig)
	if err != nil || s.NestedCluster == nil || !s.OwnsSecret(kubeconfig) || kubeconfig.Annotations[keys.InternalAddress] == "" {
		return client.IgnoreNotFound(err)
	}
	if !s.NestedCluster.Status.ControlPlane.IsSet() {
		if err := r.write(ctx, s, fromAnnotations(kubeconfig.Annotations)); err != nil {
			return err
		}
	}
	// They go in one write. A syncer of v0.1 that still runs then finds no address, and stops.
	for _, key := range []string{keys.InternalAddress, keys.Scheduler, keys.Restore, suspendedAnnotation, resumedAtAnnotation, tokenKeyAnnotation} {
		delete(kubeconfig.Annotations, key)
	}
	return r.Client.Update(ctx, kubeconfig, ssa.FieldManager)
}

func fromAnnotations(annotations map[string]string) infrav1.ControlPlaneState {
	suspensions := map[string]infrav1.Suspension{"asleep": infrav1.SuspendedAsleep, "restoring": infrav1.SuspendedRestoring}
	resumedAt, _ := time.Parse(time.RFC3339, annotations[resumedAtAnnotation]) // The zero time stands for none.
	return infrav1.ControlPlaneState{
		InternalAddresses: strings.Split(annotations[keys.InternalAddress], ","),
		Scheduler:         annotations[keys.Scheduler] == "true",
		Suspended:         suspensions[annotations[suspendedAnnotation]],
		ResumedAt:         metav1.NewTime(resumedAt),
		RestoreID:         annotations[keys.Restore],
		TokenKeyID:        annotations[tokenKeyAnnotation],
	}
}
