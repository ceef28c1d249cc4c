package simulated

import (
	"encoding/json"
	"io"
	"net/http"
	"path"
	"strconv"
	"sync"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// firstRevision is past any of a template's.
const firstRevision = 1_000_000

var (
	paths       = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	protobuf, _ = runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
)

// Server is one tenant.
type Server struct {
	Template *Template

	mu        sync.Mutex
	writes    int
	resources map[string]*resource
}

type resource struct {
	*list
	objects map[client.ObjectKey]client.Object
	history []watch.Event
	// grown is closed when history has.
	grown chan struct{}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := s.answer(w, r)
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	if err != nil {
		status := apierrors.NewInternalError(err).ErrStatus
		if known, ok := err.(apierrors.APIStatus); ok {
			status = known.Status()
		}
		status.APIVersion, status.Kind = "v1", "Status"
		w.WriteHeader(int(status.Code))
		answer = &status
	}
	if answer != nil {
		_ = protobuf.Serializer.Encode(answer, w)
	}
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) (runtime.Object, error) {
	info, err := paths.NewRequestInfo(r)
	if err != nil {
		return nil, err
	}
	of, err := s.resource(path.Join("/", info.APIPrefix, info.APIGroup, info.APIVersion, info.Resource))
	if err != nil {
		return nil, err
	}
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		return nil, err
	}
	selected := func(obj client.Object) bool {
		return selector.Matches(labels.Set(obj.GetLabels())) && (info.Name == "" || info.Name == obj.GetName())
	}
	if info.Verb == "watch" {
		s.watch(w, r, of, selected)
		return nil, nil
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if info.Verb == "list" {
		return s.list(of, selected)
	}
	return s.act(of, info, body)
}

func (s *Server) resource(path string) (*resource, error) {
	first, err := s.Template.list(path)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resources == nil {
		s.resources = map[string]*resource{}
	}
	if s.resources[path] == nil {
		s.resources[path] = &resource{list: first, objects: map[client.ObjectKey]client.Object{}, grown: make(chan struct{})}
		for _, obj := range first.items {
			s.resources[path].objects[client.ObjectKeyFromObject(obj)] = obj
		}
	}
	return s.resources[path], nil
}

// HasNode reports whether the tenant has a Node of that name.
func (s *Server) HasNode(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	nodes := s.resources["/api/v1/nodes"]
	return nodes != nil && nodes.objects[client.ObjectKey{Name: name}] != nil
}

func (s *Server) revision() string { return strconv.Itoa(firstRevision + s.writes) }

func (s *Server) list(of *resource, selected func(client.Object) bool) (runtime.Object, error) {
	var items []runtime.Object
	for _, obj := range of.objects {
		if selected(obj) {
			items = append(items, obj)
		}
	}
	whole := of.empty.DeepCopyObject()
	whole.(metav1.ListInterface).SetResourceVersion(s.revision())
	return whole, meta.SetList(whole, items)
}

func (s *Server) act(of *resource, info *request.RequestInfo, body []byte) (runtime.Object, error) {
	key := client.ObjectKey{Namespace: info.Namespace, Name: info.Name}
	if info.Resource == "namespaces" {
		key.Namespace = ""
	}
	old, exists := of.objects[key]
	switch {
	case !exists && info.Name != "":
		return nil, apierrors.NewNotFound(of.kind.GroupVersion().WithResource(info.Resource).GroupResource(), info.Name)
	case info.Verb == "get":
		return old, nil
	case info.Verb == "delete":
		return s.record(of, watch.Deleted, old.DeepCopyObject().(client.Object)), nil
	case info.Verb == "patch":
		before, err := json.Marshal(old)
		if err == nil {
			body, err = jsonpatch.MergePatch(before, body)
		}
		if err != nil {
			return nil, err
		}
	}
	sent, kind, err := codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err != nil {
		return nil, err
	}
	sent.GetObjectKind().SetGroupVersionKind(*kind)
	if token, ok := sent.(*authenticationv1.TokenRequest); ok {
		token.Status = authenticationv1.TokenRequestStatus{Token: string(make([]byte, 1000)), ExpirationTimestamp: metav1.NewTime(time.Now().Add(time.Hour))}
		return token, nil
	}
	now := sent.(client.Object)
	if exists {
		return s.record(of, watch.Modified, now), nil
	}
	now.SetUID(uuid.NewUUID())
	return s.record(of, watch.Added, now), nil
}

func (s *Server) record(of *resource, change watch.EventType, obj client.Object) client.Object {
	s.writes++
	obj.SetResourceVersion(s.revision())
	of.objects[client.ObjectKeyFromObject(obj)] = obj
	if change == watch.Deleted {
		delete(of.objects, client.ObjectKeyFromObject(obj))
	}
	of.history = append(of.history, watch.Event{Type: change, Object: obj})
	close(of.grown)
	of.grown = make(chan struct{})
	return obj
}

func (s *Server) watch(w http.ResponseWriter, r *http.Request, of *resource, selected func(client.Object) bool) {
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
	stream := streaming.NewEncoder(protobuf.StreamSerializer.NewFrameWriter(w), protobuf.StreamSerializer.Serializer)
	for sent := 0; r.Context().Err() == nil; {
		s.mu.Lock()
		news, grown := of.history[sent:], of.grown
		s.mu.Unlock()
		for _, change := range news {
			// All revisions have as many digits.
			if obj := change.Object.(client.Object); selected(obj) && obj.GetResourceVersion() > r.URL.Query().Get("resourceVersion") {
				raw, _ := runtime.Encode(protobuf.Serializer, obj)
				_ = stream.Encode(&metav1.WatchEvent{Type: string(change.Type), Object: runtime.RawExtension{Raw: raw}})
			}
		}
		sent += len(news)
		_ = http.NewResponseController(w).Flush()
		select {
		case <-grown:
		case <-r.Context().Done():
		}
	}
}
