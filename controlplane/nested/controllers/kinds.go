package controllers

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// kind describes one kind of component.
type kind struct {
	name string
	// after names the component that has to be up before this one is made, and to have rolled out before it is changed.
	after string
	// condition is the NestedControlPlane's mirror of the component's Available.
	condition string
	object    func() v1alpha1.Component
	list      client.ObjectList
	build     func(v1alpha1.Component, *corev1.Namespace) workload.Workload
}

// kinds is in the order of starting and upgrading.
var kinds = []kind{
	kindOf(names.Etcd, "", v1alpha1.EtcdAvailableCondition, &v1alpha1.NestedEtcdList{}, workload.Etcd),
	kindOf(names.APIServer, names.Etcd, v1alpha1.APIServerAvailableCondition, &v1alpha1.NestedAPIServerList{}, workload.APIServer),
	kindOf(names.ControllerManager, names.APIServer, v1alpha1.ControllerManagerAvailableCondition, &v1alpha1.NestedControllerManagerList{}, workload.ControllerManager),
	kindOf(names.Scheduler, names.APIServer, v1alpha1.SchedulerAvailableCondition, &v1alpha1.NestedSchedulerList{}, workload.Scheduler),
}

type componentPointer[T any] interface {
	*T
	v1alpha1.Component
}

func kindOf[T any, P componentPointer[T]](name, after, condition string, list client.ObjectList, build func(P, *corev1.Namespace) workload.Workload) kind {
	return kind{
		name: name, after: after, condition: condition, list: list,
		object: func() v1alpha1.Component { return P(new(T)) },
		build:  func(c v1alpha1.Component, ns *corev1.Namespace) workload.Workload { return build(c.(P), ns) },
	}
}

// emptyList returns a new list of the kind.
func (k kind) emptyList() client.ObjectList {
	return k.list.DeepCopyObject().(client.ObjectList)
}
