package connection

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/drain"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

// probe returns nil if the state has a link that answers. A Secret that is gone or wrong does not end a link that works,
// because an admin's mistake would then have pods evicted.
func (l *Links) probe(ctx context.Context, target *infrav1.Target, s *state) error {
	err := l.readKubeconfig(ctx, target, s)
	if err == nil && (s.link == nil || s.connected != s.candidate) {
		if err = verify(ctx, target, s.candidate); err == nil {
			return l.connect(target.Name, s)
		}
	}
	if s.link != nil {
		if err = verify(ctx, target, s.connected); err == nil {
			s.answered = l.Clock.Now()
		}
	}
	return err
}

func (l *Links) readKubeconfig(ctx context.Context, target *infrav1.Target, s *state) (err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var secret corev1.Secret
	if err := l.Live.Get(ctx, client.ObjectKey{Namespace: l.Namespace, Name: target.Spec.KubeconfigSecret}, &secret); err != nil {
		// While the home cluster is silent, the last kubeconfig is as good as any.
		if s.candidate != nil && !apierrors.IsNotFound(err) {
			return nil
		}
		return err
	}
	if !s.candidate.Uses(secret.Data[targetcluster.SecretKey]) {
		s.candidate, err = targetcluster.Connect(secret.Data[targetcluster.SecretKey], l.Gate)
	}
	return err
}

func (l *Links) connect(name string, s *state) error {
	live := s.candidate
	link, err := l.Engine.NewLink(name, engine.LinkOptions{
		Config: live.Config, Live: live, Shard: targetcluster.Shard,
		Controllers: func(translate.Settings) []engine.Controller { return l.Controllers(live) },
	})
	if err != nil {
		return err
	}
	s.link, s.connected, s.answered = link, live, l.Clock.Now()
	if s.deadline == nil {
		s.deadline = &drain.Deadline{Clock: l.Clock, Shard: targetcluster.Shard, Policy: l.Policy}
	}
	s.deadline.Client, s.deadline.Live = live, live
	return nil
}

// verify checks the cluster's identity, because another cluster's empty lists would make every pod look lost.
func verify(ctx context.Context, target *infrav1.Target, connection *targetcluster.Connection) error {
	if target.Status.Identity == "" {
		return errors.New("the manager has yet to accept it")
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	identity, err := connection.Identity(ctx)
	if err == nil && identity != target.Status.Identity {
		return errors.New("its kubeconfig leads to another cluster")
	}
	return err
}
