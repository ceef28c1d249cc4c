package engine

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/quota"
)

// retriesPerRelease is how many of the keys that wait for quota are tried when an object goes. All try again in time.
const retriesPerRelease = 8

// volumeKind counts once a volume has a tenant's label. No write to it is refused, as that would lose data that exists.
const volumeKind = "PersistentVolume"

func (s Scope) counts() bool { return s == Copies || s == Contested }

// charges reports whether a resource's objects count against quota. In a target, a Service or a namespace only repeats
// one that has been counted at home.
func (e *Engine) charges(r resource) bool {
	return r.kind == volumeKind || r.scope.counts() && (!e.isTarget || r.kind != Namespaces.Kind && r.kind != "Service")
}

// admit is asked before each write to the super cluster, so no kind can get around a quota or a rate.
func (e *Engine) admit(r resource, old, now client.Object) (cancel func(), err error) {
	t := e.Tenant(now.GetLabels()[keys.Tenant])
	if t == nil || !e.charges(r) || r.kind == volumeKind {
		return func() {}, nil
	}
	// What keeps a tenant in must not depend on the tenant's leaving room for it.
	if _, isCopy := now.GetAnnotations()[keys.UID]; !isCopy && r.kind == "NetworkPolicy" || r.kind == Namespaces.Kind && old != nil {
		return func() {}, nil
	}
	if cancel, err = e.ledger.Admit(t.Policy, r.GroupResource(), old, now); err == nil {
		if debt := t.meter.write(); debt > 0 {
			t.foreground.Rest(debt)
			t.paced.Rest(debt)
		}
	}
	return cancel, err
}

// Used returns what the tenant has of the resources that its quota bounds.
func (t *Session) Used() corev1.ResourceList { return t.engine.ledger.Used(t.ID).Shown(t.Policy) }

// OverQuota returns the reason of one of the keys that wait for quota, or nil.
func (t *Session) OverQuota() (reason error) {
	for _, session := range t.Everywhere() {
		session.mu.Lock()
		for _, refusal := range session.overQuota {
			if reason == nil || refusal.Error() < reason.Error() {
				reason = refusal
			}
		}
		session.mu.Unlock()
	}
	return reason
}

func (t *Session) noteQuota(key Key, err error) {
	refusal, exceeded := errors.AsType[quota.Exceeded](err)
	t.mu.Lock()
	before := len(t.overQuota) > 0
	if exceeded {
		t.overQuota[key] = refusal
	} else {
		delete(t.overQuota, key)
	}
	flipped := before != (len(t.overQuota) > 0)
	t.mu.Unlock()
	if flipped {
		t.changed()
	}
}

func (t *Session) retryOverQuota() {
	var some []Key
	t.mu.Lock()
	for key := range t.overQuota {
		if some = append(some, key); len(some) == retriesPerRelease {
			break
		}
	}
	t.mu.Unlock()
	for _, key := range some {
		t.Enqueue(key)
	}
}
