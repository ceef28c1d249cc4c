package local

import (
	"context"
	"fmt"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/configure"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/install"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/kube"
)

var cellNode = client.ObjectKey{Namespace: "nested-system", Name: names.CellNodeDeployment}

const (
	cellNodePort = 8443
	allowCells   = `{"spec": {"quota": {"cells": "50"}, "placement": {"allowed": ["cell", "burst"],
		"cells": {"classes": ["*"], "types": ["*"], "chooseSpot": true, "maxDiskGiB": 100}}}}`
)

// SetUpCells builds the agent, makes the local clouds' CellClasses, and lets the shipped profiles use them.
func (d Driver) SetUpCells(ctx context.Context, cluster *kube.Client, installer install.Installer) error {
	if err := installer.CellAgent(ctx); err != nil {
		return err
	}
	service := &corev1.Service{}
	if err := cluster.Get(ctx, cellNode, service); err != nil {
		return err
	}
	class, err := configure.CellClass(d.Dir, net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(cellNodePort)))
	if err != nil {
		return err
	}
	secrets, err := configure.CellSecrets(d.Dir, cellNode.Namespace)
	if err != nil {
		return err
	}
	// The classes come last, or the node would make a CA of its own.
	classes := []client.Object{class, configure.GCEClass(class), configure.TunnelClass(class)}
	for _, o := range append(secrets, classes...) {
		manifest, err := yaml.Marshal(o)
		if err != nil {
			return err
		}
		if err := cluster.ApplyYAML(ctx, manifest); err != nil {
			return err
		}
	}
	for _, shipped := range infrav1.ShippedProfiles() {
		// The manager creates it.
		err := kube.Until(ctx, "TenantProfile "+shipped.Name, func(ctx context.Context) error {
			return cluster.Patch(ctx, ours("TenantProfile", shipped.Name), client.RawPatch(types.MergePatchType, []byte(allowCells)))
		})
		if err != nil {
			return err
		}
	}
	for _, class := range classes {
		err := kube.Until(ctx, "CellClass "+class.GetName(), func(ctx context.Context) error { return classReady(ctx, cluster, class.GetName()) })
		if err != nil {
			return err
		}
	}
	return nil
}

func classReady(ctx context.Context, cluster *kube.Client, name string) error {
	found, class := ours("CellClass", name), &infrav1.CellClass{}
	if err := cluster.Get(ctx, client.ObjectKey{Name: name}, found); err != nil {
		return err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, class); err != nil {
		return err
	}
	if !meta.IsStatusConditionTrue(class.Status.Conditions, "Ready") {
		return fmt.Errorf("it is not ready: %v", class.Status.Conditions)
	}
	return nil
}

func ours(kind, name string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(infrav1.GroupVersion.WithKind(kind))
	o.SetName(name)
	return o
}
