package main

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/shard"
)

// standby is a replica that leads no shard. It fills the caches of a shard while that shard's lease runs out.
type standby struct {
	mgr     ctrl.Manager
	options syncer.Options

	// These belong to the last term that was prepared for.
	term          *shard.Term
	leader        *syncer.Leader
	finishPreload func() bool
	abandon       context.CancelFunc
}

// campaign returns when the replica leads a shard.
func (s *standby) campaign(ctx context.Context, c shard.Candidate) (*shard.Term, error) {
	c.Prepare = func(term *shard.Term) func() {
		s.prepare(ctx, term)
		return s.forget
	}
	return c.Campaign(ctx)
}

func (s *standby) prepare(ctx context.Context, term *shard.Term) {
	ctrl.Log.Info("Filling the caches of a shard whose leader is silent", "shard", term.Shard)
	ctx, s.abandon = context.WithCancel(ctx)
	// An error here comes again in lead, which reports it.
	if leader, err := s.newLeader(ctx, term); err == nil {
		s.term, s.leader, s.finishPreload = term, leader, leader.Preload(ctx)
	}
}

func (s *standby) forget() {
	s.abandon()
	s.term, s.leader, s.finishPreload = nil, nil, nil
}

// lead starts the work of a term that has begun.
func (s *standby) lead(ctx context.Context, term *shard.Term) error {
	if s.term == term {
		if s.finishPreload() {
			return s.leader.Start()
		}
		s.forget()
	}
	leader, err := s.newLeader(ctx, term)
	if err != nil {
		return err
	}
	return leader.Start()
}

func (s *standby) newLeader(ctx context.Context, term *shard.Term) (*syncer.Leader, error) {
	o := s.options
	o.Shard = term.Shard
	return syncer.NewLeader(ctx, s.mgr, o, term.Gate)
}
