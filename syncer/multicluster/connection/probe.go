package connection

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/targetcluster"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/drain"
)

// probe returns nil if the state has a link that answers. A Secret that is gone or wrong does not end one that works, as
// a slip of the admin's would then have pods evicted.
func (l *Links) probe(ctx context.Context, target *infrav1.Target, s *state) error {
	err := l.read(ctx, target, s)
	if err == nil && (s.link == nil || s.link.Connection != s.candidate) {
		if err = ask(ctx, target, s.candidate); err == nil {
			return l.connect(s)
		}
	}
	if s.link != nil {
		if err = ask(ctx, target, s.link.Connection); err == nil {
			s.answered = time.Now()
		}
	}
	return err
}

func (l *Links) read(ctx context.Context, target *infrav1.Target, s *state) (err error) {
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

func (l *Links) connect(s *state) error {
	link, err := l.Engine.NewLink(s.candidate)
	if err != nil {
		return err
	}
	if s.link, s.answered = link, time.Now(); s.deadline == nil {
		s.deadline = &drain.Deadline{Shard: targetcluster.Shard, Policy: l.Policy}
	}
	s.deadline.Client, s.deadline.Live = link, link
	return nil
}

// ask makes sure of the cluster, as another's empty lists would make every pod look lost.
func ask(ctx context.Context, target *infrav1.Target, connection *targetcluster.Connection) error {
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
