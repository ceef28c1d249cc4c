package integration

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/agent/uplink"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/userdata"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/pki"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
)

// vm is a simulated instance.
type vm struct {
	ec2.Machine
	agent userdata.Agent
	proof []byte
	key   tls.Certificate
	link  atomic.Pointer[link.Link]
	// cut disconnects it from the cell node, and ignoresDeletion keeps it from stopping its pod.
	cut, ignoresDeletion atomic.Bool
	// phase is what its kubelet would report.
	phase   atomic.Value
	changed chan struct{}
	kubelet *http.ServeMux
	// targets are those that its tunnel was last said to have.
	targets atomic.Pointer[[]link.Destination]
	// policy is what it enforces, and firstPolicy what it did when it was first shown its pod.
	policy, firstPolicy atomic.Pointer[link.Policy]
	// pulled has the images that it was told to pull while it was warm.
	pulled atomic.Pointer[[]string]

	mu   sync.Mutex
	pod  *corev1.Pod
	view map[link.Ref]metav1.Object
}

func newVM(machine ec2.Machine, proof []byte) (v *vm, err error) {
	v = &vm{Machine: machine, proof: proof, changed: make(chan struct{}, 1), kubelet: http.NewServeMux()}
	v.phase.Store(corev1.PodRunning)
	if v.agent, err = userdata.Parse(machine.UserData); err != nil {
		return nil, err
	}
	if v.key, err = newKey(); err != nil {
		return nil, err
	}
	return v, nil
}

func newKey() (tls.Certificate, error) {
	pair, err := pki.NewAuthority("cell", time.Now())
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(pair.Cert, pair.Key)
}

func (v *vm) dial(ctx context.Context, key tls.Certificate, hello link.Hello) (*link.Link, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(v.agent.NodeCA))
	conn, err := v.connect(ctx)
	if err != nil {
		return nil, err
	}
	opened, welcome, err := link.ClientHandshake(ctx, conn, roots, key, hello)
	if welcome.Warm != nil {
		go v.warmUp(ctx, opened, welcome.Warm.Images)
	}
	return opened, err
}

// connect makes the connection, or with a tunnel waits for the node to.
func (v *vm) connect(ctx context.Context) (net.Conn, error) {
	if !v.agent.Tunnel {
		return (&net.Dialer{}).DialContext(ctx, "tcp", v.agent.NodeAddress)
	}
	listener, err := net.Listen("tcp", netip.AddrPortFrom(v.HostIP, link.TunnelPort).String())
	if err != nil {
		return nil, err
	}
	defer func() { _ = listener.Close() }()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	return listener.Accept()
}

// oldAgents has the names of the cells whose agents know no NetworkPolicies.
var oldAgents sync.Map

// missingImage is one that no VM can pull.
const missingImage = "missing:1"

func (v *vm) warmUp(ctx context.Context, opened *link.Link, images []string) {
	report := link.Report{Warm: true}
	v.pulled.Store(&images)
	if slices.Contains(images, missingImage) {
		report = link.Report{Problem: "cannot pull " + missingImage}
	}
	for uplink.Send(ctx, opened.Transport, report) != nil {
		select {
		case <-opened.Done():
			return
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (v *vm) run(ctx context.Context) {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT "+link.ViewPath, v.update)
	mux.Handle(link.KubeletPath+"/", http.StripPrefix(link.KubeletPath, v.kubelet))
	mux.HandleFunc("PUT "+link.RoutesPath, func(_ http.ResponseWriter, r *http.Request) {
		var targets []link.Destination
		if json.NewDecoder(r.Body).Decode(&targets) == nil {
			v.targets.Store(&targets)
		}
	})
	mux.HandleFunc("PUT "+link.PolicyPath, func(w http.ResponseWriter, r *http.Request) {
		var policy link.Policy
		if _, old := oldAgents.Load(v.agent.Cell); old {
			http.NotFound(w, r)
		} else if json.NewDecoder(r.Body).Decode(&policy) == nil {
			v.policy.Store(&policy)
		}
	})
	go v.playKubelet(ctx)
	for ; ctx.Err() == nil; time.Sleep(100*time.Millisecond + rand.N(400*time.Millisecond)) {
		if v.cut.Load() {
			continue
		}
		if opened, err := v.dial(ctx, v.key, link.Hello{Cell: v.agent.Cell, Proof: v.proof}); err == nil {
			v.link.Store(opened)
			stop := context.AfterFunc(ctx, opened.Close)
			opened.Serve(mux)
			stop()
		}
	}
}

func (v *vm) update(w http.ResponseWriter, r *http.Request) {
	var update link.Update
	if err := json.NewDecoder(r.Body).Decode(&update); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if update.Whole {
		v.view = map[link.Ref]metav1.Object{}
	}
	if v.pod == nil {
		v.firstPolicy.Store(v.policy.Load())
	}
	if update.Pod != nil {
		v.pod = update.Pod
	}
	put(v.view, "secrets", update.Secrets)
	put(v.view, "configmaps", update.ConfigMaps)
	put(v.view, "services", update.Services)
	put(v.view, "endpointslices", update.EndpointSlices)
	for _, ref := range update.Gone {
		delete(v.view, ref)
	}
	v.wake()
}

func put[T any, P interface {
	*T
	metav1.Object
}](view map[link.Ref]metav1.Object, resource string, objects []T) {
	for i := range objects {
		obj := P(&objects[i])
		view[link.Ref{Resource: resource, Namespace: obj.GetNamespace(), Name: obj.GetName()}] = obj
	}
}

func (v *vm) wake() {
	select {
	case v.changed <- struct{}{}:
	default:
	}
}

// seen returns the view, by "resource/name".
func (v *vm) seen() map[string]metav1.Object {
	v.mu.Lock()
	defer v.mu.Unlock()
	all := map[string]metav1.Object{}
	for ref, obj := range v.view {
		all[ref.Resource+"/"+ref.Name] = obj
	}
	return all
}

// shownPod is nil until the VM may have run it.
func (v *vm) shownPod() *corev1.Pod {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.pod
}

func (v *vm) finish() {
	v.phase.Store(corev1.PodSucceeded)
	v.wake()
}

func (v *vm) playKubelet(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-v.changed:
		}
		if pod := v.shownPod(); pod != nil && !v.sync(ctx, pod) {
			time.AfterFunc(200*time.Millisecond, v.wake)
		}
	}
}

// sync reports whether there is nothing more to do until the pod changes.
func (v *vm) sync(ctx context.Context, pod *corev1.Pod) bool {
	phase, ready := v.phase.Load().(corev1.PodPhase), corev1.ConditionFalse
	stopping := pod.DeletionTimestamp != nil && !v.ignoresDeletion.Load()
	if stopping {
		phase = corev1.PodSucceeded
	} else if phase == corev1.PodRunning {
		ready = corev1.ConditionTrue
	}
	if phase == corev1.PodPending {
		return true
	}
	if pod.Status.Phase != phase || condition(pod, corev1.PodReady).Status != ready {
		patch := fmt.Sprintf(`{"status": {"phase": %q, "startTime": %q, "podIP": %q, "conditions": [{"type": "Ready", "status": %q}],
			"containerStatuses": [{"name": "main", "containerID": %q}]}}`,
			phase, pod.CreationTimestamp.UTC().Format(time.RFC3339), v.PodIP, ready, "simulated://"+v.ID)
		code, _ := v.call(ctx, http.MethodPatch, link.StatusPath, patch)
		return code == http.StatusOK || code == http.StatusNotFound
	}
	if stopping && podspec.Finished(pod) {
		code, _ := v.call(ctx, http.MethodDelete, link.PodPath, "")
		return code == http.StatusOK || code == http.StatusNotFound
	}
	return true
}

// call returns the node's answer, or zero if there is none.
func (v *vm) call(ctx context.Context, method, path, body string) (int, []byte) {
	request, err := http.NewRequestWithContext(ctx, method, link.URL+path, bytes.NewBufferString(body))
	if err != nil {
		return 0, nil
	}
	response, err := v.link.Load().Transport.RoundTrip(request)
	if err != nil {
		return 0, nil
	}
	defer func() { _ = response.Body.Close() }()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, content
}

func condition(pod *corev1.Pod, of corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == of {
			return c
		}
	}
	return corev1.PodCondition{}
}
