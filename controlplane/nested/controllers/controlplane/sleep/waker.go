package sleep

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/async"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/phase"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/controllers/controlplane/scope"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/health"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/ssa"
)

const (
	registerTask = "waker-register"
	pollTask     = "waker-poll"
)

// NewWakerClient returns a client that proves itself to the waker with a certificate of the provider's serving CA.
func NewWakerClient(c phase.Clients, dial waker.DialFunc) waker.Client {
	return waker.NewClient(dial, func(ctx context.Context) (*tls.Config, error) {
		secret := &corev1.Secret{}
		if err := c.Client.Get(ctx, c.ServingAuthority(), secret); err != nil {
			return nil, err
		}
		authority, err := pki.LoadAuthority(pki.FromData(secret.Data), c.Clock.Now())
		if err != nil {
			return nil, err
		}
		own, err := authority.Ensure(pki.Pair{}, pki.Leaf{Name: names.Manager, Client: true}, c.Clock.Now())
		if err != nil {
			return nil, err
		}
		config, err := pki.Mutual(own, authority.Cert)
		if err == nil {
			config.ServerName = names.Host(names.WakerDeployment, c.OwnNamespace)
		}
		return config, err
	})
}

// findWaker returns the oldest ready pod of the waker, or else why there is none. Any other pod is a standby, as only a pod that
// gets all of a tenant's audit events can tell that the tenant is idle.
func (r Reconciler) findWaker(ctx context.Context) (*corev1.Pod, health.Problem, error) {
	pods := &corev1.PodList{}
	if err := r.Client.List(ctx, pods, client.InNamespace(r.OwnNamespace), client.MatchingLabels(names.WakerLabels())); err != nil {
		return nil, health.Problem{}, err
	}
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	problem := health.Problem{Reason: v1alpha1.StartingReason, Message: "Waiting for the Deployment " + r.OwnNamespace + "/" + names.WakerDeployment + " to have a ready pod"}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if podspec.Ready(pod) {
			return pod, health.Problem{}, nil
		}
		problem = health.Worse(problem, health.ExplainAgentPod(pod))
	}
	return nil, problem, nil
}

// registration is what the waker's process is to know of a tenant.
type registration struct {
	tenant waker.Tenant
	// filesHash is the digest of the tenant's files, and id changes with them, with the phase and with the process.
	filesHash, id string
}

// registration returns nil while there is no waker or nothing to tell it. It reads the stored Secret, so that a tenant wakes
// whichever other phase fails.
func (r Reconciler) registration(ctx context.Context, s *scope.Scope) (*registration, error) {
	secret := &corev1.Secret{ObjectMeta: s.ObjectMeta(s.Tenant.CertificatesName(names.Waker))}
	err := r.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	// The Secret that v0.1 wrote has no client CAs.
	if err != nil || !s.OwnsSecret(secret) || secret.Data[workload.ClientCAFile] == nil || s.Waker == nil || s.ControlPlane.Status.WakerPort == 0 {
		return nil, client.IgnoreNotFound(err)
	}
	tenant := waker.Tenant{UID: s.ControlPlane.UID, Port: s.ControlPlane.Status.WakerPort, Phase: waker.Starting, Files: secret.Data}
	if s.Asleep() {
		tenant.Phase = waker.Asleep
	} else if s.Serving() {
		tenant.Phase = waker.Serving
	}
	restarts := int32(0)
	for _, container := range s.Waker.Status.ContainerStatuses {
		restarts += container.RestartCount
	}
	hash, err := ssa.Hash(secret.Data)
	return &registration{tenant: tenant, filesHash: hash, id: fmt.Sprintln(s.Waker.UID, restarts, tenant.Port, tenant.Phase, hash)}, err
}

// register finds the waker and tells it of the tenant. When the waker is no longer needed, it first hears that the API server
// serves, so that it lets go of the requests that it holds.
func (r Reconciler) register(ctx context.Context, s *scope.Scope) error {
	pod, problem, err := r.findWaker(ctx)
	if err != nil {
		return err
	}
	if s.ControlPlane.Status.WakerPort == 0 {
		problem = health.FromError(errors.New("the waker has no free port"))
	}
	s.Waker = pod
	want, err := r.registration(ctx, s)
	if err != nil {
		return err
	}
	if want == nil {
		r.Tasks.Forget(s.Key(), registerTask, pollTask)
	} else {
		err = r.Tasks.Do(s.Key(), registerTask, want.id, func(ctx context.Context) error {
			_, err := r.Waker.Call(ctx, pod.Status.PodIP, waker.Request{Tenant: want.tenant})
			return err
		})
		if errors.Is(err, async.ErrPending) {
			return nil
		}
		problem = health.FromError(err)
		if err == nil {
			s.WakerHash = want.filesHash
		}
	}
	if s.NeedsWaker() {
		s.Pending = health.Worse(s.Pending, problem)
	} else {
		s.AddError(r.Remove(ctx, s.ControlPlane, &corev1.Secret{ObjectMeta: s.ObjectMeta(s.Tenant.CertificatesName(names.Waker))}))
	}
	return nil
}
