package facade

import (
	"encoding/json"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
)

// View is the handler of link.ViewPath. It leaves out the Services that hide picks.
func (f *Facade) View(hide func(*corev1.Service) bool) http.Handler {
	return handler(func(_ http.ResponseWriter, r *http.Request) error {
		var update link.Update
		if err := json.NewDecoder(r.Body).Decode(&update); err != nil {
			return apierrors.NewBadRequest(err.Error())
		}
		services := update.Services
		update.Services = nil
		for _, s := range services {
			if hide(&s) {
				update.Gone = append(update.Gone, link.Ref{Resource: f.services.resource.Resource, Namespace: s.Namespace, Name: s.Name})
			} else {
				update.Services = append(update.Services, s)
			}
		}
		return f.apply(update)
	})
}

func (f *Facade) apply(u link.Update) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	switch known := f.pod.Load(); {
	case known == nil && (!u.Whole || u.Pod == nil):
		return apierrors.NewBadRequest("the first update must be whole and have the pod")
	case known != nil && u.Pod != nil && u.Pod.UID != known.UID:
		return apierrors.NewBadRequest("a cell keeps the pod that it began with")
	}
	merge(f.accounts, u.ServiceAccounts, u)
	merge(f.secrets, u.Secrets, u)
	merge(f.configMaps, u.ConfigMaps, u)
	merge(f.services, u.Services, u)
	merge(f.endpointSlices, u.EndpointSlices, u)
	// The pod is stored last, so that the objects that it refers to already exist.
	if u.Pod != nil {
		f.pods.put(u.Pod)
		f.pod.Store(u.Pod)
	}
	f.started.open()
	f.synced.open()
	return nil
}

func merge[T any, P interface {
	*T
	object
}](t *table, objects []T, u link.Update) {
	for _, ref := range u.Gone {
		if ref.Resource == t.resource.Resource {
			t.remove(types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name})
		}
	}
	present := sets.New[types.NamespacedName]()
	for _, o := range objects {
		present.Insert(keyOf(P(&o)))
		t.put(P(&o))
	}
	if !u.Whole {
		return
	}
	all, _ := t.list()
	for _, o := range all {
		if !present.Has(keyOf(o)) {
			t.remove(keyOf(o))
		}
	}
}
