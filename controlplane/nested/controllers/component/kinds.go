package component

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// Kind describes one kind of component.
type Kind struct {
	Name string
	// After names the component that has to be up before this one is made, and to have rolled out before it is changed.
	After string
	// Condition is the NestedControlPlane's mirror of the component's Available.
	Condition string
	New       func() v1alpha1.Component
	list      client.ObjectList
	Build     func(v1alpha1.Component, *corev1.Namespace) workload.Workload
}

// The kinds of component.
var (
	Etcd              = kindOf(names.Etcd, "", v1alpha1.EtcdAvailableCondition, &v1alpha1.NestedEtcdList{}, workload.Etcd)
	APIServer         = kindOf(names.APIServer, names.Etcd, v1alpha1.APIServerAvailableCondition, &v1alpha1.NestedAPIServerList{}, workload.APIServer)
	controllerManager = kindOf(names.ControllerManager, names.APIServer, v1alpha1.ControllerManagerAvailableCondition, &v1alpha1.NestedControllerManagerList{}, workload.ControllerManager)
	scheduler         = kindOf(names.Scheduler, names.APIServer, v1alpha1.SchedulerAvailableCondition, &v1alpha1.NestedSchedulerList{}, workload.Scheduler)
)

// Kinds is in the order of starting and upgrading.
var Kinds = []Kind{Etcd, APIServer, controllerManager, scheduler}

type componentPointer[T any] interface {
	*T
	v1alpha1.Component
}

func kindOf[T any, P componentPointer[T]](name, after, condition string, list client.ObjectList, build func(P, *corev1.Namespace) workload.Workload) Kind {
	return Kind{
		Name: name, After: after, Condition: condition, list: list,
		New:   func() v1alpha1.Component { return P(new(T)) },
		Build: func(c v1alpha1.Component, ns *corev1.Namespace) workload.Workload { return build(c.(P), ns) },
	}
}

// NewList returns a new list of the kind.
func (k Kind) NewList() client.ObjectList {
	return k.list.DeepCopyObject().(client.ObjectList)
}
