package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/index"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

const pushTimeout = time.Minute

// versions holds the resource version of each object in a cell's view, which is the set of objects that the cell has
// been sent. It is nil when the view is unknown.
type versions map[link.Ref]string

// updateBuilder collects the objects of one link.Update.
type updateBuilder struct {
	link.Update
	before, after versions
	changed       bool
	services      serviceIndex
}

// push sends the cell what has changed since the given versions, and returns the versions that it then has.
func (c *Connection) push(ctx context.Context, before versions) (versions, error) {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	pod, err := index.Pod(ctx, c.gateway.Client, c.cell)
	if pod == nil {
		return before, err
	}
	d := &updateBuilder{Update: link.Update{Whole: before == nil}, before: before, after: versions{}, services: serviceIndex{}}
	if err := c.buildUpdate(ctx, d, pod); err != nil {
		return before, err
	}
	c.services.Store(&d.services)
	for ref := range before {
		if _, kept := d.after[ref]; !kept {
			d.Gone, d.changed = append(d.Gone, ref), true
		}
	}
	if d.changed {
		if err := put(ctx, c, link.ViewPath, d.Update); err != nil {
			return nil, err
		}
	}
	if c.tunnelled {
		err = c.sendRoutes(ctx, d.services)
	}
	return d.after, err
}

func put[T link.Update | link.Policy | []link.Destination](ctx context.Context, c *Connection, path string, message T) error {
	content, err := json.Marshal(message)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, link.URL+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	body, err := c.do(request)
	if err != nil {
		return err
	}
	return body.Close()
}

// add puts an object in the view, and reports whether it has to be sent.
func (d *updateBuilder) add(resource string, obj metav1.Object) bool {
	ref := link.Ref{Resource: resource, Namespace: obj.GetNamespace(), Name: obj.GetName()}
	_, twice := d.after[ref]
	d.after[ref] = obj.GetResourceVersion()
	send := !twice && d.before[ref] != obj.GetResourceVersion()
	d.changed = d.changed || send
	return send
}

func (c *Connection) buildUpdate(ctx context.Context, d *updateBuilder, pod *corev1.Pod) error {
	serviceTopics := []string{index.TenantTopic(c.tenant)}
	if extra := pod.Annotations[keys.CellServices]; extra != "" {
		// A tenant's topic is dropped, so that the annotation can add only Services that belong to no tenant.
		serviceTopics = append(serviceTopics, slices.DeleteFunc(strings.Split(extra, ","), index.IsTenantTopic)...)
	}
	data := map[string]sets.Set[string]{podspec.Secret: {}, podspec.ConfigMap: {}}
	topics := sets.New(c.cell).Insert(serviceTopics...)
	podspec.VisitData(&pod.Spec, func(kind string, name *string) {
		if *name != "" {
			data[kind].Insert(*name)
			topics.Insert(dataTopic(kind, client.ObjectKey{Namespace: pod.Namespace, Name: *name}))
		}
	})
	// Subscribe before reading, so that no change is missed.
	c.view.topics.Store(&topics)

	if d.add("pods", pod) {
		d.Pod = c.podForKubelet(pod)
	}
	var err error
	if d.Secrets, err = readData[corev1.Secret](ctx, c, d, podspec.Secret, data[podspec.Secret]); err != nil {
		return err
	}
	if d.ConfigMaps, err = readData[corev1.ConfigMap](ctx, c, d, podspec.ConfigMap, data[podspec.ConfigMap]); err != nil {
		return err
	}
	for _, topic := range serviceTopics {
		if err := c.addServices(ctx, d, topic); err != nil {
			return err
		}
	}
	if !d.Whole || pod.Spec.ServiceAccountName == "" {
		return nil
	}
	var account corev1.ServiceAccount
	if err := c.gateway.Live.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}, &account); err != nil {
		return client.IgnoreNotFound(err)
	}
	d.ServiceAccounts = []corev1.ServiceAccount{{ObjectMeta: identityOf(&account)}}
	return nil
}

// readData reads the Secrets or ConfigMaps that have changed from the API server. The cache has only their versions, so
// that the cell node keeps no Secret in memory.
func readData[T corev1.Secret | corev1.ConfigMap, P interface {
	*T
	client.Object
}](ctx context.Context, c *Connection, d *updateBuilder, kind string, names sets.Set[string]) (changed []T, err error) {
	resource := strings.ToLower(kind) + "s"
	for name := range names {
		key, ref := client.ObjectKey{Namespace: c.Pod.Namespace, Name: name}, link.Ref{Resource: resource, Namespace: c.Pod.Namespace, Name: name}
		version, err := index.Version(ctx, c.gateway.Client, kind, key)
		if err != nil {
			return nil, err
		}
		// The first update reads everything live: the cache may lag behind the pod, and a kubelet does not wait for an
		// optional object.
		if !d.Whole && version == d.before[ref] {
			if version != "" {
				d.after[ref] = version
			}
			continue
		}
		var obj T
		if err := c.gateway.Live.Get(ctx, key, P(&obj)); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		P(&obj).SetManagedFields(nil)
		P(&obj).SetAnnotations(nil)
		if d.add(resource, P(&obj)) {
			changed = append(changed, obj)
		}
	}
	return changed, nil
}

func (c *Connection) addServices(ctx context.Context, d *updateBuilder, topic string) error {
	services, err := index.Services(ctx, c.gateway.Client, topic)
	if err != nil {
		return err
	}
	for _, service := range services {
		if d.add("services", &service) {
			service.Annotations = nil
			d.Services = append(d.Services, service)
		}
		endpoints, err := index.Slices(ctx, c.gateway.Client, &service)
		if err != nil {
			return err
		}
		if c.tunnelled {
			for destination := range routesOf(&service, endpoints) {
				d.services[destination] = client.ObjectKeyFromObject(&service)
			}
		}
		for _, slice := range endpoints {
			if d.add("endpointslices", &slice) {
				d.EndpointSlices = append(d.EndpointSlices, slice)
			}
		}
	}
	return nil
}

// withoutScheduling returns the pod without its node selector and affinity. The kubelet would check those against the
// VM's Node, which is not the one that the scheduler chose.
func withoutScheduling(pod *corev1.Pod) *corev1.Pod {
	view := *pod
	view.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
	view.ManagedFields, view.Spec.NodeSelector, view.Spec.Affinity = nil, nil, nil
	return &view
}

func identityOf(obj metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()}
}
