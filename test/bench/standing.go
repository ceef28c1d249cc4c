package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

// settling covers the period in which a tenant's status catches up with its usage.
const settling = 35 * time.Second

// standing measures all that needs a burst's pods in place.
func (b *bench) standing(ctx context.Context) error {
	return b.withFleet(ctx, "standing", func(ctx context.Context, f *fleet) error {
		if _, err := f.measure(ctx, load.Work{Pods: b.pods, Clients: clients, Image: load.Pause}); err != nil {
			return err
		}
		for _, next := range []func(context.Context, *fleet) error{b.idleMinute, b.nodeUpdates, b.restart, b.scaleOut} {
			if err := next(ctx, f); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *bench) idleMinute(ctx context.Context, f *fleet) error {
	err := rig.Sleep(ctx, settling)
	before, failure := f.usage(ctx)
	if err = errors.Join(err, failure, rig.Sleep(ctx, time.Minute)); err != nil {
		return err
	}
	after, err := f.usage(ctx)
	b.Add("idle_writes", float64(count(after.requests, rig.Request.Write)))
	b.Add("idle_syncer_millicores", after.syncer.Since(before.syncer).CPU.Seconds()*1000/60)
	b.Add("idle_tenant_millicores", after.tenants.Since(before.tenants).CPU.Seconds()*1000/60/tenantCount)
	return err
}

// nodeUpdates has every node report as a kubelet does: a heartbeat, and another image.
func (b *bench) nodeUpdates(ctx context.Context, f *fleet) error {
	var nodes corev1.NodeList
	if err := f.Client.List(ctx, &nodes); err != nil {
		return err
	}
	for _, node := range nodes.Items {
		read := node.DeepCopy()
		for i := range node.Status.Conditions {
			node.Status.Conditions[i].LastHeartbeatTime = metav1.Now()
		}
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{load.Pause}})
		if err := f.Client.Status().Patch(ctx, &node, client.MergeFrom(read)); err != nil {
			return err
		}
	}
	after, err := f.usage(ctx)
	if err != nil {
		return err
	}
	b.Add("node_update_writes", float64(count(after.requests, rig.Request.Write)))

	// A cordon is news that each tenant must get.
	if err := f.Client.Patch(ctx, &nodes.Items[0], client.RawPatch(types.MergePatchType, []byte(`{"spec": {"unschedulable": true}}`))); err != nil {
		return err
	}
	after, err = f.usage(ctx)
	b.Add("node_cordon_writes_per_tenant", float64(count(after.requests, rig.Request.Write))/tenantCount)
	return err
}

func (b *bench) restart(ctx context.Context, f *fleet) (err error) {
	f.syncer.End(syscall.SIGTERM)
	standing, err := superPods(ctx, f)
	if err != nil {
		return err
	}
	began := time.Now()
	if f.syncer, err = f.StartSyncer(); err != nil {
		return err
	}
	time.AfterFunc(time.Second, func() { f.profile(f.syncer.Profile, "profile?seconds=3", "restart") })
	each, err := load.Work{Pods: 1, Image: load.Pause}.Run(ctx, f.targets...)
	if err != nil {
		return err
	}
	var took []float64
	for _, one := range each {
		took = append(took, one[0].Ready.Sub(began).Seconds())
	}
	b.Add("restart_first_s", slices.Min(took))
	b.Add("restart_s", slices.Max(took))
	after, err := f.usage(ctx)
	b.Add("restart_cpu_s", after.syncer.CPU.Seconds())
	b.Add("restart_writes_to_standing", float64(count(after.requests, func(r rig.Request) bool {
		_, stood := standing[r.Name]
		return stood && r.Write() && strings.HasPrefix(r.Resource, "pods")
	})))
	return err
}

// superPods returns the UID of each, by its name, which the load generator makes unique.
func superPods(ctx context.Context, f *fleet) (map[string]string, error) {
	pods := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	if err := f.Client.List(ctx, pods); err != nil {
		return nil, fmt.Errorf("listing the super cluster's pods: %w", err)
	}
	uids := map[string]string{}
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			uids[pod.Name] = string(pod.UID)
		}
	}
	return uids, nil
}
