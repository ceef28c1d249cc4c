// Package savedlog keeps the end of a finished pod's log after its VM is gone, in a Secret that the pod owns.
package savedlog

import (
	"bytes"
	"context"
	"io"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/podspec"
)

const (
	// MaxBytes is how much is kept for one pod, timestamps included. Its logs share it equally.
	MaxBytes = 512 << 10

	secretType  = keys.Prefix + "log"
	saveTimeout = 30 * time.Second
)

// Kubelet sends a GET for a path to the pod's kubelet, and returns the body.
type Kubelet func(ctx context.Context, path string) (io.ReadCloser, error)

type source struct {
	container string
	previous  bool
}

func (s source) key() string {
	if s.previous {
		return s.container + ".previous"
	}
	return s.container
}

func secretKey(pod *corev1.Pod) client.ObjectKey {
	return client.ObjectKey{Namespace: pod.Namespace, Name: mapping.Own("log-" + string(pod.UID))}
}

// Save stores the logs of the containers that ran. It does not replace logs that are already stored.
func Save(ctx context.Context, api client.Writer, pod *corev1.Pod, kubelet Kubelet) error {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	key, sources := secretKey(pod), sourcesOf(pod)
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}},
		},
		Type: secretType, Immutable: new(true), Data: map[string][]byte{},
	}
	for _, s := range sources {
		path, err := url.JoinPath("/containerLogs", pod.Namespace, pod.Name, s.container)
		if err != nil {
			return err
		}
		query := "?timestamps=true"
		if s.previous {
			query += "&previous=true"
		}
		content, err := fetch(ctx, kubelet, path+query, MaxBytes/len(sources))
		// The kubelet may already have removed a previous container.
		if err != nil && !s.previous {
			return err
		} else if err == nil {
			secret.Data[s.key()] = content
		}
	}
	return client.IgnoreAlreadyExists(api.Create(ctx, secret))
}

func sourcesOf(pod *corev1.Pod) (sources []source) {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses)
	for c := range podspec.Containers(&pod.Spec) {
		i := slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool { return status.Name == c.Name })
		if i >= 0 && statuses[i].ContainerID != "" {
			sources = append(sources, source{container: c.Name})
			if statuses[i].RestartCount > 0 {
				sources = append(sources, source{container: c.Name, previous: true})
			}
		}
	}
	return sources
}

func fetch(ctx context.Context, kubelet Kubelet, path string, limit int) ([]byte, error) {
	body, err := kubelet(ctx, path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	return lastLines(body, limit)
}

// lastLines returns the whole lines among the last limit bytes, and never holds much more.
func lastLines(r io.Reader, limit int) ([]byte, error) {
	var kept bytes.Buffer
	for {
		n, err := kept.ReadFrom(io.LimitReader(r, MaxBytes))
		if err != nil {
			return nil, err
		}
		// One byte more shows whether the first line is whole.
		kept.Next(max(0, kept.Len()-limit-1))
		if n < MaxBytes {
			break
		}
	}
	if kept.Len() <= limit {
		return kept.Bytes(), nil
	}
	_, lines, _ := bytes.Cut(kept.Bytes(), []byte("\n"))
	return lines, nil
}
