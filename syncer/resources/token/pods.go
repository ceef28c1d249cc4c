package token

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/pod/podtranslate"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/translate"
)

const controllerName = "PodToken"

// Pods keeps each pod's tokens for as long as it may run. A pod that has none gets an empty Secret if its copy waits for one.
var Pods = engine.Controller{
	Name: controllerName,
	Reads: []engine.CacheRef{
		resources.ServiceAccounts.TenantCache(),
		resources.Pods.SuperCache(),
	},
	Watches: []engine.Watch{
		resources.Pods.WatchTenant(func(s *engine.Session, c engine.Change[*corev1.Pod]) {
			if c.Gone || podspec.Finished(c.Now) {
				s.Enqueue(Key(c.Last))
			}
		}),
		resources.Secrets.WatchSuper(func(s *engine.Session, c engine.Change[*corev1.Secret]) {
			if uid, ok := strings.CutPrefix(c.Last.Name, podtranslate.TokenSecret("")); ok {
				s.Enqueue(key(c.Last.Annotations[keys.Namespace], c.Last.Annotations[keys.Name], types.UID(uid)))
			}
		}),
	},
	Reconcile: reconcile,
	Subject: func(key engine.Key) engine.Key {
		name, _, _ := strings.Cut(key.Name, "/")
		return resources.Pods.Key(key.Namespace, name)
	},
}

// Key returns the key of a tenant pod's tokens. The pod's reconciler syncs it first, once the pod is admitted and
// bound: a token names the node that its pod had when it was issued.
func Key(pod *corev1.Pod) engine.Key { return key(pod.Namespace, pod.Name, pod.UID) }

func key(namespace, pod string, uid types.UID) engine.Key {
	return engine.Key{Controller: controllerName, Namespace: namespace, Name: pod + "/" + string(uid)}
}

func reconcile(ctx context.Context, s *engine.Session, key engine.Key) error {
	name, uid, _ := strings.Cut(key.Name, "/")
	meta := s.OwnMeta(key.Namespace, podtranslate.TokenSecret(types.UID(uid)))
	pod, ok := resources.Pods.In(s.Tenant).Get(key.Namespace, name)
	if !ok || string(pod.UID) != uid || podspec.Finished(pod) {
		s.Forget(key)
		secrets := resources.Secrets.In(s.Super)
		if secret, exists := secrets.Get(meta.Namespace, meta.Name); exists {
			return secrets.Delete(ctx, secret)
		}
		return nil
	}
	copied, hasCopy := resources.Pods.In(s.Super).Get(meta.Namespace, name)
	hasCopy = hasCopy && translate.IsCopy(copied, pod)
	tokens := podtranslate.Tokens(pod)
	if len(tokens) == 0 && (!hasCopy || !podtranslate.Held(copied)) {
		return nil
	}
	meta.Annotations[keys.Name] = name
	secret := Secret{Meta: meta, Account: cmp.Or(pod.Spec.ServiceAccountName, "default"), Tokens: tokens, ExtraAnnotations: map[string]string{}}
	if hasCopy && copied.Spec.NodeName != "" || MayHaveRun(s, pod) {
		secret.ExtraAnnotations[keys.MayHaveRun] = "true"
	}
	if StoppedBySleep(s, pod) {
		secret.ExtraAnnotations[keys.StoppedBySleep] = "true"
	}
	return resources.Pods.Report(ctx, s, pod, secret.Keep(ctx, s, key))
}

// Exists reports whether the pod has its Secret.
func Exists(s *engine.Session, pod *corev1.Pod) bool {
	_, ok := secretOf(s, pod)
	return ok
}

// MayHaveRun reports whether the pod had its Secret while a copy was on a node.
func MayHaveRun(s *engine.Session, pod *corev1.Pod) bool {
	secret, ok := secretOf(s, pod)
	return ok && metav1.HasAnnotation(secret.ObjectMeta, keys.MayHaveRun)
}

// StoppedBySleep reports whether the pod's Secret says that sleep has deleted its copy.
func StoppedBySleep(s *engine.Session, pod *corev1.Pod) bool {
	secret, ok := secretOf(s, pod)
	return ok && metav1.HasAnnotation(secret.ObjectMeta, keys.StoppedBySleep)
}

func secretOf(s *engine.Session, pod *corev1.Pod) (*corev1.Secret, bool) {
	return resources.Secrets.In(s.Super).Get(s.Namespace(pod.Namespace), podtranslate.TokenSecret(pod.UID))
}
