package daemon

import (
	"context"
	"reflect"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/decodable"
)

// reportPeriod is how often an object that does not decode is reported again. An event expires after an hour.
const reportPeriod = 30 * time.Minute

var undecodableObjects = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "nested_undecodable_object",
	Help: "Is 1 for each stored object that this program skips because it does not decode.",
}, []string{"kind", "object"})

// skippingCache returns an error from Get for an object that did not fully decode. Its controller then neither acts on
// a partial object nor treats it as deleted.
type skippingCache struct {
	cache.Cache
}

func newSkippingCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	inner, err := cache.New(config, options)
	return skippingCache{inner}, err
}

// Get implements client.Reader.
func (c skippingCache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	if err := c.Cache.Get(ctx, key, obj, options...); err != nil {
		return err
	}
	return decodable.Check(obj)
}

// undecodableReporter reports the cached objects that do not decode, in the log, a metric and an event.
type undecodableReporter struct {
	// events is nil in a program that may not write any.
	events events.EventRecorder
}

// newInformer is a cache's NewInformer.
func (r *undecodableReporter) newInformer(source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	informer := toolscache.NewSharedIndexInformer(source, example, resync, indexers)
	if _, builtIn := example.(interface{ Marshal() ([]byte, error) }); builtIn {
		return informer // Only built-in kinds have a protobuf form, and the API server has decoded those.
	}
	kind := reflect.TypeOf(example).Elem().Name()
	forget := func(obj any) {
		if name, err := toolscache.DeletionHandlingObjectToName(obj); err == nil {
			undecodableObjects.DeleteLabelValues(kind, name.String())
		}
	}
	report := func(item any) {
		obj := item.(client.Object)
		fault := decodable.Check(obj)
		if fault == nil {
			forget(obj)
			return
		}
		ctrl.Log.Error(fault, "Skipping an object")
		undecodableObjects.WithLabelValues(kind, toolscache.MetaObjectToName(obj).String()).Set(1)
		if r.events != nil {
			r.events.Eventf(obj, nil, corev1.EventTypeWarning, "Undecodable", "Read", "%s", fault.Error())
		}
	}
	_, err := informer.AddEventHandlerWithResyncPeriod(toolscache.ResourceEventHandlerFuncs{
		AddFunc: report, UpdateFunc: func(_, obj any) { report(obj) }, DeleteFunc: forget,
	}, reportPeriod)
	utilruntime.Must(err) // Only an informer that has stopped refuses.
	return informer
}
